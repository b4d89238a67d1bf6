"""Published days of full size: about 300,000 rows of accesses by 3,000 people, with their jobs and copies.

Each day 20,000 of 60,000 datasets may be read, and that window moves through them in a year. A dataset has eight sites,
and eight people who are replaced one by one. The most read datasets have hundreds of people.
"""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.workloads.make_archive import SITES, TIERS
from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.summary import SUMMARY, Summary
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.export import daily_table
from cmspop.popularity.layout import READS, people_file
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings
from cmspop.storage import LOCAL, records

FIRST_DAY = date(2025, 1, 1)
DATASETS, ACTIVE, PEOPLE, ACCESSES = 60_000, 20_000, 3000, 1_500_000
STREAMS = pl.Series(["aaa", "cmssw", "crab", "eos"])
NAMES = pl.Series(
    f"/Process{n // 6}_TuneCUETP8M1_13TeV-pythia8/Run3Summer{n % 97}MiniAODv2-80X_mcRun2_asymptotic_v{n % 6}-v1/"
    + TIERS[n % len(TIERS)]
    for n in range(DATASETS)
)
HASHES = np.random.default_rng(0).integers(-(2**63), 2**63, PEOPLE)


def accesses(number):
    """stream, dataset, site and user of each access of a day, as positions in the lists above."""
    dice = np.random.default_rng(number)

    def skewed(count):
        return (dice.random(ACCESSES) ** 4 * count).astype(int)

    rank = skewed(ACTIVE)
    dataset = np.where(rank < 500, rank, rank + number * (DATASETS - ACTIVE) // 365) * 7919 % DATASETS
    user = (dataset * 31 + (skewed(8 + 2000 // (rank + 4)) + number // 10) * 101) % PEOPLE
    site = (dataset * 13 + skewed(8) * 7) % len(SITES)
    return pl.DataFrame({"stream": dice.integers(0, 4, ACCESSES), "dataset": dataset, "site": site, "user": user})


def write_day(root, number):
    """Returns the number of rows of the daily table."""
    settings, day = Settings(root=str(root)), FIRST_DAY + timedelta(number)
    folder = Path(POPULARITY.folder(settings, day))
    folder.mkdir(parents=True)
    facts, is_eos = accesses(number), pl.col("stream") == 3

    def named(rows):
        lists = {"stream": STREAMS, "dataset": NAMES, "site": pl.Series(SITES)}
        return rows.with_columns(**{name: each.gather(rows[name]) for name, each in lists.items() if name in rows})

    placed = facts.with_columns(site=pl.when(~is_eos).then("site"), user=HASHES[facts["user"]])
    groups = placed.group_by("stream", "dataset", "site").agg(
        accesses=pl.len().cast(int), users=pl.col("user").unique()
    )
    named(groups.drop("accesses")).write_parquet(folder / people_file("0" * 12))
    reads = named(groups.group_by("stream", "dataset").agg(pl.sum("accesses")))
    reads.write_parquet(folder / READS)
    rows = groups.with_columns(pl.col("users").list.len(), cpu=pl.lit(None, pl.Int64))
    at_holders = [rows.filter(is_eos).with_columns(site=(pl.col("dataset") + 11 * n) % len(SITES)) for n in range(3)]
    table = daily_table(named(pl.concat([rows.filter(~is_eos), *at_holders]).sort(-pl.col("accesses"))), day)
    table.write_csv(folder / "part-00000.csv")
    _summarise(folder, POPULARITY, day, len(table))

    for name in (each.name for each in DBS_CONDOR.tables):
        _summarise(Path(DBS_CONDOR.folder(settings, day, name)), DBS_CONDOR, day)
    jobs = reads.filter(stream="crab").select("dataset", role=pl.lit("input"), reports="accesses", jobs="accesses")
    jobs.write_parquet(f"{DBS_CONDOR.folder(settings, day)}/_signs.parquet")
    if (day + timedelta(1)).day == 1 or day.day == 20:
        _write_copies(Path(PHEDEX.folder(settings, day)), day)
    return len(table)


def _write_copies(folder, day):
    """300,000 copies of 150,000 datasets."""
    copy = np.arange(300_000)
    names = pl.concat([NAMES, "/Old" + NAMES.str.slice(1), "/Older" + NAMES.str.slice(1)]).gather(copy // 2)
    copies = pl.DataFrame({"dataset": names, "node": pl.Series(SITES).gather(copy % 59), "complete": copy % 9 > 0})
    folder.mkdir(parents=True)
    copies.with_columns(on_disk=True, bytes=pl.lit(10**12, pl.Int64)).write_parquet(folder / "_copies.parquet")
    copies.select("dataset").head(0).write_parquet(folder / "_on_tape.parquet")
    _summarise(folder, PHEDEX, day)


def _summarise(folder, pipeline, day, rows=0):
    if not (part := folder / "part-00000.csv").exists():
        LOCAL.write_bytes(str(part), b"never read\n")
    summary = Summary(pipeline=pipeline.name, day=day, inst="global", streams={}, inputs={}, rows=rows)
    records.save(LOCAL, f"{folder}/{SUMMARY}", summary)
