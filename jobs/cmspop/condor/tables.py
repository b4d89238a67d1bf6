"""From HTCondor's reports to its tables, counting each finished job once."""

from datetime import date

import polars as pl

from cmspop.archive.folders import Input
from cmspop.sources import condor
from cmspop.sources.values import UNKNOWN, millionths_as_text
from cmspop.spark.chunks import Chunk
from cmspop.spark.context import Spark
from cmspop.spark.scan import KEY, scan, with_key
from cmspop.spark.table import Table

_SHARED = ["user", "ExitCode", "Type", "TaskType"]
_LABELS = ["dataset", "campaign", "task_type", *_SHARED, "pileups", "outcome", "note"]
_AMOUNTS = ["RecordTime", "events", "core_hours"]
_TOTALS = [pl.col("RecordTime").max(), pl.col("events", "core_hours", "records").sum()]
# The field holds one name, several with commas between, or a list in JSON's or ClassAd's notation.
_PILEUP = r"""/[^\s,"'\]}]+"""


def read_reports(spark: Spark, day_folder: Input, day: date) -> Table:
    """A row for each report of a finished job, and a count of the others."""

    def narrow(chunk: Chunk) -> pl.DataFrame:
        reports = condor.parse(chunk, day).with_columns(records=1)
        others = reports.drop_nulls("outcome").group_by("outcome", "note").agg(pl.col("records").sum())
        return pl.concat([with_key(reports.filter(pl.col("outcome").is_null()), "GlobalJobId"), others], how="diagonal")

    schema = {**KEY, **dict.fromkeys(_LABELS, pl.String), **dict.fromkeys([*_AMOUNTS, "records"], pl.Int64)}
    return scan(spark, day_folder.files, narrow, schema)


def sum_jobs(reports: pl.DataFrame) -> pl.DataFrame:
    """Sums at the finest grain that any table needs, with the accounting in `outcome`, `note` and `records`."""
    # The other columns only break ties, so that the result does not depend on the order of reading.
    in_order = reports.sort(*_AMOUNTS, *_LABELS)
    by_rank = pl.when(pl.col("key").is_last_distinct()).then(pl.lit("counted")).otherwise(pl.lit("duplicate"))
    ranked = in_order.with_columns(pl.col("outcome").fill_null(by_rank))
    return ranked.group_by(_LABELS).agg(*_TOTALS, with_events=(pl.col("events") > 0).cast(pl.Int64).sum())


def counted_with(jobs: pl.DataFrame) -> dict[str, int]:
    """How many jobs give each of the facts that the reports rest on."""
    records = pl.col("records")
    return jobs.select(
        dataset=records.filter(pl.col("dataset").is_not_null()).sum(),
        events=pl.sum("with_events"),
        pileup=records.filter(pl.col("pileups").str.contains(_PILEUP)).sum(),
    ).row(0, named=True)


def table(jobs: pl.DataFrame, name: str, day: date) -> pl.DataFrame:
    stamp = pl.lit(f"{day:%Y%m%d}").alias("date")
    return _pileups(jobs, stamp) if name == "pileup" else _by_key(jobs, name, stamp)


def _by_key(jobs: pl.DataFrame, key: str, stamp: pl.Expr) -> pl.DataFrame:
    rows = jobs.group_by(pl.col(key).fill_null(UNKNOWN), *_SHARED).agg(_TOTALS).sort(key, *_SHARED)
    events, hours = pl.col("events"), pl.col("core_hours")
    rate = pl.when(events > 0, hours > 0).then(events / hours).otherwise(-1)
    tier = pl.col("dataset").str.split("/").list.get(3, null_on_oob=True).fill_null(UNKNOWN).alias("tier")
    return rows.select(
        key,
        *_SHARED,
        pl.col("RecordTime").alias("rec_time"),
        millionths_as_text(events).alias("sum_evts"),
        millionths_as_text(hours).alias("sum_chr"),
        stamp,
        rate.cast(pl.String).str.strip_suffix(".0").alias("rate"),
        *([tier] if key == "dataset" else []),
    )


def _pileups(jobs: pl.DataFrame, stamp: pl.Expr) -> pl.DataFrame:
    names = pl.col("pileups").str.extract_all(_PILEUP).list.unique()
    uses = jobs.select("records", dataset=names).explode("dataset").drop_nulls()
    return uses.group_by("dataset").agg(jobs=pl.col("records").sum()).sort("dataset").with_columns(stamp)
