"""A lease has one holder at a time, and outlives none of them for long."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from unittest import mock

import pytest

from cmspop.errors import CmspopError
from cmspop.storage import locks
from cmspop.storage.locks import lease
from tests.storage.support import STORAGE, names


def add_one(folder):
    """Loses counts unless it runs alone."""
    with lease(STORAGE, f"{folder}/lock") as held:
        count = int(STORAGE.read_bytes(f"{folder}/count"))
        held.renew()
        time.sleep(0.01)
        STORAGE.write_bytes(f"{folder}/count", b"%d" % (count + 1))


def assert_racers_take_turns(folder):
    STORAGE.write_bytes(f"{folder}/count", b"0")
    with ThreadPoolExecutor(4) as runs:
        list(runs.map(add_one, [folder] * 12))
    assert STORAGE.read_bytes(f"{folder}/count") == b"12"
    assert names(folder) == ["count"]


def test_runs_that_start_together_take_turns(folder):
    assert_racers_take_turns(folder)


def test_one_run_takes_over_from_a_dead_holder_at_once(folder):
    holder = f"""if True:
        import os
        from cmspop.storage import Storage, locks
        with locks.lease(Storage(), "{folder}/lock"):
            os._exit(0)
    """
    subprocess.run([sys.executable, "-c", holder], check=True)
    assert names(folder) == ["lock"]
    started = time.monotonic()
    assert_racers_take_turns(folder)
    assert time.monotonic() - started < locks.LEASE_SECONDS / 2


def test_a_holder_on_another_host_is_waited_for(folder):
    STORAGE.write_bytes(f"{folder}/count", b"0")
    STORAGE.write_bytes(f"{folder}/lock/holder-{time.time_ns()}-elsewhere-99999999", b"")  # No process here has it.
    with ThreadPoolExecutor() as runs:
        waiting = runs.submit(add_one, folder)
        assert wait([waiting], timeout=1).not_done
        STORAGE.rename(f"{folder}/lock", f"{folder}/released")
        waiting.result()
    assert STORAGE.read_bytes(f"{folder}/count") == b"1"


def test_a_stalled_holder_is_told_and_leaves_its_successor_alone(folder):
    stalled = (first := lease(STORAGE, f"{folder}/lock")).__enter__()
    with mock.patch.object(locks, "LEASE_SECONDS", 0.2), lease(STORAGE, f"{folder}/lock") as successor:
        with pytest.raises(CmspopError, match="another has taken over"):
            stalled.renew()
        first.__exit__(None, None, None)
        successor.renew()
    assert names(folder) == []
