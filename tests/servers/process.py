"""What starting any server takes."""

import os
import random
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

INSTALLED = Path(__file__).parents[2] / ".servers"
# Below the ports that the system hands out, which any process may be given before our server starts or restarts.
# A few apart, since Spark goes on to the next port when one is taken.
_untried_ports = iter(random.sample(range(20000, 32760, 8), 1500))


def free_port():
    """Never the same one twice."""
    for port in _untried_ports:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, what, seconds=180, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


@contextmanager
def running(command, log, ready, **options):
    """Run `command` in a process group of its own from when `ready()` holds until the block ends."""
    with Path(log).open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, start_new_session=True, **options
        )
    try:
        wait_until(lambda: process.poll() is not None or ready(), command[0])
        assert process.poll() is None, Path(log).read_text()[-3000:]
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
