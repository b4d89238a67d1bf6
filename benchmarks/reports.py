"""Time the reports on a year of full-size days in today's formats, against the first yearly merge of that year.

    python -m benchmarks.reports WORKDIR [--replicas 100000]

The default is 26 million replica rows, and each day 300,000 rows of accesses, 20,000 of jobs and 10,000 of traces; it
needs 12 GB of disk. The days' tables of accesses are hard links to 14 different ones. A first run starts with no
cache. The scrutiny plot is timed without its scan of DBS.
"""

import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.timing import command_line, median_cost, timed
from benchmarks.workloads.make_year import DAYS, answer, make_year
from benchmarks.yearly_merge import fetch, merge
from cmspop.commands.common import print_table
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.layout import COLUMNS
from cmspop.popularity.pipeline import POPULARITY
from cmspop.traces.pipeline import TRACES
from tests.reports.outputs import COPIES, JOBS_HEADER, STREAMS, Outputs
from tests.support.commands import BIN

YEAR = DAYS[:-1]
SITE, INPUT_FILES = "T2_XX_Lab7", 20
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


def complete_replica_days(root):
    """Gives the workload's days one part, side files and a summary, as `cmspop phedex` does."""
    outputs = Outputs(root)
    shutil.rmtree(PHEDEX.folder(outputs.settings, DAYS[-1]))
    for day in YEAR:
        first, second = sorted((folder := Path(PHEDEX.folder(outputs.settings, day))).glob("part-*"))
        first.write_bytes(content := first.read_bytes() + second.read_bytes())
        second.unlink()
        rows = pl.read_csv(content, has_header=False, new_columns=["day", "node", "dataset", "bytes", "created", "gid"])
        created = pl.col("created").cast(str).str.to_date("%Y%m%d")
        copies = rows.with_columns(on_disk=True, complete=True, since=created, newest=created, catalogued=True)
        copies = copies.with_columns(accessed=date(2016, 1, 1), locked_bytes="bytes", locks=1)
        copies.select(*COPIES).cast(COPIES).write_parquet(folder / "_copies.parquet")
        rows.select("dataset").unique().write_parquet(folder / "_on_tape.parquet")
        outputs.summarise(PHEDEX, folder, day, len(rows), {}, taken=day)


def make_accesses(folder, names, read, dice):
    """Writes a day's two files. `read` has the number of each row's dataset."""
    sites = pl.format("T2_XX_Lab{}", pl.lit(pl.Series(dice.integers(0, 60, len(read)))))
    table = pl.select(
        site_name=sites, dataset_name=names.gather(read), stream=pl.Series(dice.choice(STREAMS, len(read)))
    )
    table = table.with_columns(nacc=dice.integers(1, 500, len(read)), distinct_users=1, timestamp=0, cpu_time=-1)
    name_parts = pl.col("dataset_name").str.split("/").list
    table = table.with_columns(
        site_tier=pl.lit("T2"), primds=name_parts.get(1), procds=name_parts.get(2), tier=name_parts.get(3)
    )
    folder.mkdir(parents=True)
    table.select(COLUMNS).write_csv(folder / "part-00000.csv")
    reads = table.group_by("stream", dataset="dataset_name").agg(accesses=pl.sum("nacc"))
    reads.sort("stream", "dataset").write_parquet(folder / "_reads.parquet")


def make_reads(root, replicas):
    """Also writes truth.parquet: for each dataset what DBS would say, its rows of jobs, and its last read."""
    outputs, dice = Outputs(root), np.random.default_rng(1)
    names = pl.Series("dataset", [NAME.format(n) for n in range(replicas // 3 + 1)])
    jobs, last_read = np.zeros((2, len(names)), int)
    tables = {}

    def pick(count, share):
        """From the first `share` of the datasets, of which a few are read all the time."""
        return (dice.random(count) ** 2 * len(names) * share).astype(int)

    for number, day in enumerate(YEAR, 1):
        share = 0.9 if number < len(YEAR) - 200 else 0.7
        if (table := root / f"tables/{share}-{number % 7}") not in tables:
            tables[table] = pick(3 * replicas, share)
            make_accesses(table, names, tables[table], dice)
        (folder := Path(POPULARITY.folder(outputs.settings, day))).mkdir(parents=True)
        for file in table.iterdir():
            (folder / file.name).hardlink_to(file)
        outputs.summarise(POPULARITY, folder, day, 3 * replicas, dict.fromkeys(STREAMS, 1000), files=INPUT_FILES)

        by_jobs, by_traces = pick(replicas // 5, share), pick(replicas // 10, share)
        np.add.at(jobs, by_jobs, 1)
        last_read[np.concatenate([by_jobs, by_traces, tables[table]])] = number
        rows = (names.gather(by_jobs) + f",ann,0,analysis,Analysis,0,1,1,{day:%Y%m%d},1,MINIAODSIM").str.join("\n")
        ((folder := outputs.jobs(day)) / "part-00000.csv").write_text(f"{JOBS_HEADER}\n{rows.item()}\n")
        signs = names.gather(by_jobs).value_counts(name="reports").with_columns(role=pl.lit("input"), jobs="reports")
        signs.cast({"reports": int, "jobs": int}).write_parquet(folder / "_signs.parquet")
        outputs.summarise_jobs(day, len(by_jobs), 0, files=INPUT_FILES)

        traces = names.gather(by_traces).to_frame().with_columns(site=pl.lit("T2_XX_Lab0"), traces=1, date=0)
        traces.write_csv((folder := outputs.traces(day)) / "part-00000.csv")
        outputs.summarise(TRACES, folder, day, len(traces), {"traces": len(traces)}, files=INPUT_FILES)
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

    copies = merged.filter(pl.col("last_read") <= len(YEAR) - 180, max_date=int(f"{YEAR[-1]:%Y%m%d}"))
    cold = copies.filter(pl.col("rdate") < int(f"{YEAR[-180]:%Y%m%d}"))
    for name, expected in (("out", cold), ("site", cold.filter(site=SITE))):
        assert set(pl.read_csv(root / name / "cold.csv")["dataset"]) == set(expected["dataset"]) != set()


def time_reports(root):
    costs, cold = {}, [BIN / "cmspop", "cold", "--root", root]
    scrutiny = [sys.executable, "-c", WITHOUT_DBS_SCAN, "scrutiny", "--root", root, "--date", YEAR[-1]]
    for name, command in {"scrutiny": scrutiny, "cold": cold}.items():
        shutil.rmtree(root / "cms/phedex_yearly", ignore_errors=True)
        costs[f"{name}, first"], costs[f"{name}, again"] = (timed(*command, "--fout", root / "out") for _ in range(2))
    one_site = [*cold, "--site", SITE.lower(), "--fout", root / "site"]
    costs["cold --site, warm (target: 2 s)"] = median_cost([timed(*one_site) for _ in range(3)])
    costs["explain, warm"] = timed(BIN / "cmspop", "explain", NAME.format(0), "--root", root)
    check(root)
    return costs


def main(root, replicas):
    with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts at its parent's.
        apart.submit(make_year, root, replicas).result()
        fetch(root, YEAR[-1])
        costs = {"first yearly merge": merge(root, YEAR)}
        shutil.rmtree(root / "local")
        apart.submit(complete_replica_days, root).result()
        apart.submit(make_reads, root, replicas).result()
    costs |= time_reports(root)
    baseline = costs["first yearly merge"]
    rows = [
        (name, round(seconds, 2), round(cpu, 2), round(peak), round(seconds / baseline[0], 2))
        for name, (seconds, cpu, peak) in costs.items()
    ]
    print_table(["run", "seconds", "CPU seconds", "peak MB", "times the merge"], rows)


if __name__ == "__main__":
    with command_line(__doc__, replicas=100_000) as (folder, options):
        main(folder, **options)
