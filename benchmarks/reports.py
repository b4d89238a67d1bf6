"""Time the reports on a year of daily outputs, against the first yearly merge of the same year.

    python -m benchmarks.reports WORKDIR [--replicas 100000]

The default is 26 million replica rows, and each day 20,000 rows of jobs and about 20,000 of accesses; it needs 10 GB
of disk. A first run starts with no cache and no local copy. The scrutiny plot is timed without its scan of DBS.
"""

import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import date

import numpy as np
import polars as pl

from benchmarks.timing import command_line, timed
from benchmarks.workloads.make_year import DAYS, answer, make_year
from benchmarks.yearly_merge import fetch, merge
from cmspop.commands.common import print_table
from cmspop.settings import STREAMS
from tests.reports.outputs import JOBS_HEADER, Outputs
from tests.support.commands import BIN

YEAR = DAYS[:-1]
EVENTS = 50_000  # Of every dataset. Each row of jobs reads 1,000.
NAME = "/Process{}_TuneCUETP8M1_13TeV-pythia8/RunIISummer16MiniAODv2-80X_mcRun2_asymptotic_v6-v1/MINIAODSIM"
WITHOUT_DBS_SCAN = """
import sys
import polars as pl
from cmspop.cli import main
from cmspop.reports import scrutiny_job
scrutiny_job.scan_dbs = lambda settings, dump: pl.read_parquet(f"{settings.root}/truth.parquet")
main(sys.argv[1:])
"""


def make_reads(root, replicas):
    """Also writes truth.parquet: for each dataset what DBS would say, its rows of jobs, and its last read."""
    outputs, dice = Outputs(root), np.random.default_rng(1)
    names = pl.Series("dataset", [NAME.format(n) for n in range(replicas // 3 + 1)])
    jobs, last_read = np.zeros((2, len(names)), int)

    def pick(count):
        """A few are read all the time, and the last third never."""
        return (dice.random(count) ** 4 * len(names) * 2 / 3).astype(int)

    for number, day in enumerate(YEAR, 1):
        by_jobs, by_stream = pick(replicas // 5), {stream: np.unique(pick(replicas // 10)) for stream in STREAMS}
        np.add.at(jobs, by_jobs, 1)
        last_read[np.concatenate([by_jobs, *by_stream.values()])] = number
        rows = (names.gather(by_jobs) + f",ann,0,analysis,Analysis,0,1,1,{day:%Y%m%d},1,MINIAODSIM").str.join("\n")
        (outputs.jobs(day) / "part-00000.csv").write_text(f"{JOBS_HEADER}\n{rows.item()}\n")
        outputs.summarise_jobs(day, len(by_jobs), 0)
        pl.concat(
            pl.select(stream=pl.lit(stream), dataset=names.gather(read), accesses=pl.lit(7, pl.Int64))
            for stream, read in by_stream.items()
        ).write_parquet(outputs.accesses(day) / "_reads.parquet")
    truth = names.to_frame().with_columns(events=EVENTS, created=date(2015, 1, 1), jobs=jobs, last_read=last_read)
    truth.write_parquet(root / "truth.parquet")
    for table in ("FILES", "BLOCKS", "DATASETS"):
        (folder := root / "project/awg/cms/CMS_DBS3_PROD_GLOBAL/current" / table).mkdir(parents=True)
        (folder / "part-m-00000").write_text("never scanned\n")


def check(root):
    truth = pl.read_parquet(root / "truth.parquet")
    merged = pl.read_csv(answer(root, YEAR)).join(truth, "dataset")
    passes = (pl.col("jobs") * 1000 / EVENTS + 0.5).floor().clip(1, 15).cast(int).cast(str).replace("15", "15+")
    expected = merged.group_by(bin=pl.when(pl.col("jobs") > 0).then(passes).otherwise(pl.lit("0-old"))).agg(
        (pl.col("ave_size") * pl.col("days") / len(YEAR)).sum()
    )
    bars = dict(pl.read_csv(root / "out/scrutiny.csv").filter(months=12).select("bin", "bytes").rows())
    assert all(abs(bars[name] - size) <= len(merged) for name, size in expected.rows())  # `ave_size` is rounded.

    present = merged.filter(pl.col("last_read") <= len(YEAR) - 180, max_date=int(f"{YEAR[-1]:%Y%m%d}"))
    cold = present.group_by("dataset").agg(pl.max("rdate")).filter(pl.col("rdate") < int(f"{YEAR[-180]:%Y%m%d}"))
    assert set(pl.read_csv(root / "out/cold.csv")["dataset"]) == set(cold["dataset"])


def main(root, replicas):
    with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts at its parent's.
        apart.submit(make_year, root, replicas).result()
        apart.submit(make_reads, root, replicas).result()
    fetch(root, YEAR[-1])
    costs = {"first yearly merge": merge(root, YEAR)}
    shutil.rmtree(root / "local")
    common = ["--root", root, "--date", YEAR[-1], "--fout", root / "out"]
    for name, command in {
        "scrutiny": [sys.executable, "-c", WITHOUT_DBS_SCAN, "scrutiny", *common],
        "cold": [BIN / "cmspop", "cold", *common],
    }.items():
        shutil.rmtree(root / "cms/phedex_yearly", ignore_errors=True)
        costs[f"{name}, first"], costs[f"{name}, again"] = timed(*command), timed(*command)
    costs["explain, after cold"] = timed(BIN / "cmspop", "explain", NAME.format(0), "--root", root)
    check(root)
    baseline = costs["first yearly merge"]
    rows = [
        (name, round(seconds, 2), round(cpu, 2), round(peak), round(seconds / baseline[0], 2))
        for name, (seconds, cpu, peak) in costs.items()
    ]
    print_table(["run", "seconds", "CPU seconds", "peak MB", "times the merge (target: under 3)"], rows)


if __name__ == "__main__":
    with command_line(__doc__, replicas=100_000) as (folder, options):
        main(folder, **options)
