"""Time the daily commands against those of an earlier commit, each starting with nothing cached. Answers are checked.

    python -m benchmarks.release WORKDIR [--commit 37e42f5] [--scale 2] [--seed 1] [--rounds 1]

It installs that commit from this repository. Today's archive is made at `--scale`, and that of 2017 at scale 1.
"""

import shutil
import subprocess
from pathlib import Path

from benchmarks.spark_runs import check_replicas, check_rows, generate, print_costs
from benchmarks.timing import Cost, command_line, median_cost, timed
from benchmarks.workloads.make_present import DAY as PRESENT_DAY
from tests.support.archives import DAY, output
from tests.support.commands import BIN


def install(commit, folder):
    subprocess.run(["git", "clone", "--quiet", Path(__file__).parents[1], folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", commit], check=True)
    subprocess.run(["make", "--silent", "-C", folder, "install"], check=True)
    return folder / ".venv/bin"


def both_commands(programs, root, day):
    shutil.rmtree(root / "cms", ignore_errors=True)
    costs = [timed(programs / "cmspop", job, "--root", root, "--date", day) for job in ("aggregate", "phedex")]
    check_rows(root / "expected.csv", output(root, day))
    if day == PRESENT_DAY:
        check_replicas(root, root / f"cms/phedex/{day:%Y/%m/%d}")
    return [*costs, Cost(sum(cost.seconds for cost in costs), 0, max(cost.peak_mb for cost in costs))]


def main(work, commit, scale, seed, rounds):
    earlier, root, rows = install(commit, work / "earlier"), work / "archive", []
    for title, day, workload, target in (
        ("today's archive", PRESENT_DAY, ["make_present", root, "--scale", scale], 0.5),
        ("2017", DAY, ["make_archive", root, "--untidy"], 1),
    ):
        generate(*workload, "--seed", seed)
        runs = [[*both_commands(earlier, root, day), *both_commands(BIN, root, day)] for _ in range(rounds)]
        costs = [median_cost(same) for same in zip(*runs, strict=True)]
        for job, old, new in zip(("aggregate", "phedex", "both"), costs[:3], costs[3:], strict=True):
            name = f"{title}: {job}"
            rows += [(f"{name}, {commit}", old, None, None), (name, new, f"{name}, {commit}", target * (job == "both"))]
        shutil.rmtree(root)
    print_costs([(*row[:3], row[3] or None) for row in rows])


if __name__ == "__main__":
    with command_line(__doc__, commit="37e42f5", scale=2.0, seed=1, rounds=1) as (folder, options):
        main(folder, **options)
