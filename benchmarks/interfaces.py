"""Time what must answer at once: help, refusals, `task-type`, `status` for a year, and parsing the DAG files.

python -m benchmarks.interfaces WORKDIR
"""

import subprocess
import sys
from pathlib import Path

from benchmarks.spark_runs import hdfs_settings
from benchmarks.timing import command_line, median_cost, timed
from cmspop.commands.common import print_table
from cmspop.days import days_ending
from tests.support.airflow import local_airflow
from tests.support.archives import DAY, output, settings_file
from tests.support.commands import BIN
from tests.support.days import counts, write_day

PARSE = """
import runpy, sys, time
import airflow.dag_processing.dagbag, airflow.sdk
started = time.perf_counter()
for file in sys.argv[1:]:
    runpy.run_path(file)
print(time.perf_counter() - started)
"""


def main(work):
    days = days_ending(DAY, 3650)
    for day in days:
        write_day(output(work, day), day=day, streams=dict.fromkeys(["aaa", "cmssw", "crab", "eos"], counts(100)))
    (work / "cfg.py").write_text("# with command line options: --step GEN,SIM --mc\n")
    cmspop, year, hdfs = BIN / "cmspop", f"{days[-365]}-{DAY}", settings_file(work, **hdfs_settings(work))
    commands = {
        "--help": [cmspop, "--help"],
        "task-type": [cmspop, "task-type", work / "cfg.py"],
        "a refusal for missing input": ["sh", "-c", f"! {cmspop} aggregate --root {work} --date 20200101"],
        "status, a year": [cmspop, "status", "--root", work, "--date", year],
        "status, ten years": [cmspop, "status", "--root", work, "--date", f"{days[0]}-{DAY}"],
        "status --prometheus, a year": [cmspop, "status", "--root", work, "--date", year, "--prometheus"],
        "status, a year through hdfs://": [cmspop, "status", "--config", hdfs, "--date", year],
        "backfill --dry-run, a year": [
            cmspop,
            "backfill",
            "--root",
            work,
            "--from",
            days[-365],
            "--to",
            DAY,
            "--dry-run",
        ],
    }
    rows = [(name, round(median_cost([timed(*run) for _ in range(3)]).seconds, 2)) for name, run in commands.items()]
    dag_files = sorted((Path(__file__).parents[1] / "dags").glob("*.py"))
    parsed = subprocess.check_output([sys.executable, "-c", PARSE, *dag_files], env=local_airflow(work, {}).environment)
    rows.append(("parsing all DAG files, beyond Airflow's import", round(float(parsed.split()[-1]), 2)))
    print_table(["run", "seconds"], rows)


if __name__ == "__main__":
    with command_line(__doc__) as (folder, _):
        main(folder)
