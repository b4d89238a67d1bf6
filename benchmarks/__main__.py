"""Run the benchmarks in turn: `python -m benchmarks WORKDIR [NAME...]`."""

import subprocess
import sys
import tempfile
from pathlib import Path

RUNS = [
    "aggregate --more range,present,scattered",
    "aggregate --scale 4 --more skewed",
    "release",
    "cern_day",
    "memory",
    "condor",
    "traces",
    "yearly_merge",
    "reports",
    "top",
    "free",
    "interfaces",
    "monit",
    "web_page",
    "outputs",
    "tasks",
]

workdir, *chosen = sys.argv[1:]
Path(workdir).mkdir(parents=True, exist_ok=True)
for name, *options in map(str.split, RUNS):
    if not chosen or name in chosen:
        print("\n##", name, *options, flush=True)
        with tempfile.TemporaryDirectory(dir=workdir) as folder:
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}", f"{folder}/{name}", *options], check=True)
