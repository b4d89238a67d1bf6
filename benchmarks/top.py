"""Time `cmspop top` on a year of full-size days, against a Polars scan of the daily CSVs.

    python -m benchmarks.top WORKDIR [--days 365] [--runs 3]

A year needs 30 GB of disk. Each time is of the whole process. The scan gives no people, since the CSVs cannot.
"""

import io
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from functools import partial
from multiprocessing import get_context

import polars as pl

from benchmarks.timing import command_line, median_cost, timed
from benchmarks.workloads.make_usage import FIRST_DAY, NAMES, STREAMS, accesses, write_day
from cmspop.commands.common import print_table
from tests.support.commands import BIN

RANKINGS = [
    "",
    "--by tier",
    "--by campaign",
    "--by site",
    "--site T1_US_FNAL",
    "--by site --tier MINIAOD,MINIAODSIM,NANOAODSIM",
    "--by campaign --site T1_US_FNAL",
    "--per month",
    "--by site --per month",
    "--limit 1000",
    "--limit 0",
]
SCAN = """
import sys
import polars as pl
rows = pl.scan_csv(f"{sys.argv[1]}/cms/cms-popularity/agg/*/*/*/part-*.csv")
print(rows.group_by("stream", "dataset_name").agg(pl.sum("nacc")).top_k(20, by="nacc").collect(engine="streaming"))
"""
LOAD = """
import sys
import cmspop
from cmspop.settings import Settings
assert len(cmspop.load("accesses", *sys.argv[2].split(), Settings(root=sys.argv[1])))
"""


def check(root, days, period):
    """The first row against the accesses that the days were made from."""
    printed = subprocess.run([BIN / "cmspop", "top", "--root", root, "--date", period, "--csv"], capture_output=True)
    first = pl.read_csv(io.BytesIO(printed.stdout)).row(0, named=True)
    facts = pl.concat(accesses(number).filter(dataset=NAMES.index_of(first["dataset"])) for number in days)
    for number, stream in enumerate(STREAMS):
        users = facts.filter(stream=number)["user"]
        assert (first[stream], first[f"{stream}_users"]) == (len(users), users.n_unique()), first


def measure(root, days, runs):
    def period(first, last):
        return f"{FIRST_DAY + timedelta(first)}-{FIRST_DAY + timedelta(last)}"

    def top(flags, dates):
        return timed(BIN / "cmspop", "top", "--root", root, "--date", dates, "--csv", *flags.split())

    whole, ragged = period(0, days - 1), period(9, days - 12)
    scan, rows = timed(sys.executable, "-c", SCAN, root), []
    for flags, dates in [*((flags, whole) for flags in RANKINGS), ("", ragged), ("--site T1_US_FNAL", ragged)]:
        first, warm = top(flags, dates), median_cost(top(flags, dates) for _ in range(runs))
        figures = (first.seconds, warm.seconds, warm.cpu_seconds, warm.peak_mb, scan.seconds / warm.seconds)
        rows.append((f"{dates} {flags}", *(round(figure, 2) for figure in figures)))
    print_table(
        ["top", "first run", "seconds (target: 2)", "CPU seconds", "peak MB", "times as fast (target: 5)"], rows
    )
    print(f"The scan took {scan.seconds:.1f} s, and {scan.cpu_seconds:.1f} s of CPU.")
    for count in (3, 30):
        cost = timed(sys.executable, "-c", LOAD, root, f"{FIRST_DAY} {FIRST_DAY + timedelta(count - 1)}")
        print(f"Loading {count} days of accesses took {cost.seconds:.1f} s and {cost.peak_mb:.0f} MB.")
    check(root, range(9, days - 11), ragged)


if __name__ == "__main__":
    with command_line(__doc__, days=365, runs=3) as (folder, options):
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # A child's peak memory starts at its parent's.
            sizes = list(apart.map(partial(write_day, folder), range(options["days"])))
        print(f"{len(sizes)} days of {sum(sizes) // len(sizes):,} rows")
        measure(folder, **options)
