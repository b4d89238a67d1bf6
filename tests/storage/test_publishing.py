"""Publishing survives failures, kills and rivals."""

import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from cmspop.errors import CmspopError
from cmspop.storage import Storage
from cmspop.storage.publishing import publish, recover
from tests.storage.support import STORAGE, contents, names


def write(folder, version, storage=STORAGE):
    with publish(storage, folder) as draft:
        for name in ("a", "b", f"only-{version}"):
            storage.write_bytes(f"{draft}/{name}", version.encode())


def whole(version):
    return dict.fromkeys(["a", "b", f"only-{version}"], version.encode()) | {"_SUCCESS": b""}


def test_the_whole_folder_is_replaced_and_nothing_beside_it(folder):
    STORAGE.write_bytes(f"{folder}/01.notes", b"kept")
    write(f"{folder}/02", "other")
    write(f"{folder}/01", "old")
    write(f"{folder}/01", "new")
    assert contents(f"{folder}/01") == whole("new")
    assert names(folder) == ["01", "01.notes", "02"]


def test_a_failure_or_a_refusal_keeps_the_old_output(folder):
    def refuse():
        raise CmspopError("no")

    write(f"{folder}/01", "old")
    with pytest.raises(CmspopError), publish(STORAGE, f"{folder}/01"):
        refuse()
    with pytest.raises(CmspopError), publish(STORAGE, f"{folder}/01", refuse):
        pass
    assert contents(f"{folder}/01") == whole("old")
    assert names(folder) == ["01"]


def test_a_rival_that_gets_in_between_the_renames_is_replaced_whole(folder):
    rivals = ["rival"]

    class Interrupted(Storage):
        def rename(self, source, target):
            super().rename(source, target)
            if ".old-" in target and rivals:
                write(f"{folder}/01", rivals.pop())

    write(f"{folder}/01", "old")
    write(f"{folder}/01", "new", Interrupted())
    assert not rivals
    assert contents(f"{folder}/01") == whole("new")
    assert names(folder) == ["01"]


def test_runs_at_once_never_mix(folder):
    with ThreadPoolExecutor(3) as runs:
        list(runs.map(write, [f"{folder}/01"] * 30, "xyz" * 10))
    assert contents(f"{folder}/01") in map(whole, "xyz")


def _write_and_die(folder, operations):
    def dying(operation):
        def counted(*arguments):
            nonlocal operations
            if (operations := operations - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return operation(*arguments)

        return counted

    for name in ("write_bytes", "rename", "remove"):
        setattr(Storage, name, dying(getattr(Storage, name)))
    write(folder, "new")


def test_a_kill_before_any_operation_leaves_one_whole_version(tmp_path):
    survivors = []
    for operations in range(100):
        folder = tmp_path / str(operations) / "01"
        write(str(folder), "old")
        process = multiprocessing.get_context("fork").Process(target=_write_and_die, args=(str(folder), operations))
        process.start()
        process.join()
        survivors.append("set aside" if not folder.exists() else (folder / "a").read_text())
        recover(STORAGE, str(folder))
        assert contents(str(folder)) in (whole("old"), whole("new"))
        write(str(folder), "next")
        assert [path.name for path in folder.parent.iterdir()] == ["01"]
        if process.exitcode == 0:
            break
    assert set(survivors) == {"old", "set aside", "new"}
