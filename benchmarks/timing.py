"""What a command costs, whole process."""

import argparse
import os
import re
import resource
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_SPARKS_PYTHON = r"(?P<worker>daemon)|(?P<driver>__main__\.py step|cmspop (?:aggregate|phedex))"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def timed(*command, env=None):
    """The command must succeed. Its descendants are sampled too, because nothing waits for Spark's."""
    cpu, peak, ended = {}, [0], threading.Event()

    def sample():
        while not ended.wait(0.25):
            with suppress(psutil.Error):
                family = [root := psutil.Process(process.pid), *root.children(recursive=True)]
                peak[0] = max(peak[0], sum(member.memory_info().rss for member in family))
                cpu.update({member.pid: sum(member.cpu_times()[:2]) for member in family})

    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=env)
        threading.Thread(target=sample).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        ended.set()
        output.seek(0)
        assert status == 0, f"{command}: {output.read()[-3000:]}"
    # A child's recorded peak starts at its parent's size, and says nothing until it passes that.
    recorded = usage.ru_maxrss if usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss else 0
    return Cost(seconds, max(usage.ru_utime + usage.ru_stime, sum(cpu.values())), max(recorded / 1e3, peak[0] / 1e6))


@contextmanager
def python_peaks():
    """The most memory that any Spark worker and any driver of cmspop among this process's descendants took, in MB."""
    peaks, ended = {"worker": 0, "driver": 0}, threading.Event()

    def sample():
        while not ended.wait(0.25):
            for member in psutil.Process().children(recursive=True):
                with suppress(psutil.Error, OSError, TypeError):
                    program, *words = member.cmdline() or [""]
                    command, status = " ".join(words), Path(f"/proc/{member.pid}/status").read_text()
                    if "python" in Path(program).name and (found := re.search(_SPARKS_PYTHON, command)):
                        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
                        peaks[found.lastgroup] = max(peaks[found.lastgroup], peak)

    threading.Thread(target=sample).start()
    try:
        yield peaks
    finally:
        ended.set()


def median_cost(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


@contextmanager
def command_line(description, **defaults):
    """Yields a fresh folder in WORKDIR, and the value of each option."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workdir", type=Path)
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = vars(parser.parse_args())
    (workdir := options.pop("workdir")).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workdir) as folder:
        yield Path(folder).absolute(), options
