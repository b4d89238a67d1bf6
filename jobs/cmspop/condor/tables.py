"""From HTCondor's reports to its tables, counting each finished job once."""

from datetime import date

import polars as pl
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from cmspop.archive.folders import Input
from cmspop.sources import condor
from cmspop.sources.values import UNKNOWN
from cmspop.spark.chunks import Chunk
from cmspop.spark.scan import KEY, KEY_SCHEMA, scan, with_key
from cmspop.spark.tables import millionths_as_text

_SHARED = ["user", "ExitCode", "Type", "TaskType"]
_LABELS = ["dataset", "campaign", "task_type", *_SHARED, "pileups", "outcome", "note"]
_AMOUNTS = ["RecordTime", "events", "core_hours"]


def read_reports(spark: SparkSession, day_folder: Input, day: date) -> DataFrame:
    """A row for each report of a finished job, and a count of the others."""

    def narrow(chunk: Chunk) -> pl.DataFrame:
        reports = condor.parse(chunk, day).with_columns(records=pl.lit(1, pl.Int64))
        others = reports.drop_nulls("outcome").group_by("outcome", "note").agg(pl.col("records").sum())
        rows = pl.concat([reports.filter(pl.col("outcome").is_null()), others], how="diagonal")
        return with_key(rows.select(pl.col("GlobalJobId").fill_null(""), *_LABELS, *_AMOUNTS, "records"), "GlobalJobId")

    fields = [f"{name} string" for name in _LABELS] + [f"{name} long" for name in (*_AMOUNTS, "records")]
    return scan(spark, day_folder.files, narrow, ", ".join([KEY_SCHEMA, *fields]))


def sum_jobs(reports: DataFrame, catalogue: DataFrame) -> DataFrame:
    """Sums at the finest grain that any table needs, with the accounting in `outcome`, `note` and `records`."""
    # The other columns only break ties, so that the result does not depend on the order of reading.
    latest_first = Window.partitionBy(*KEY).orderBy(*(F.desc(name) for name in (*_AMOUNTS, *_LABELS)))
    by_rank = F.when(F.row_number().over(latest_first) == 1, "counted").otherwise("duplicate")
    sums = (
        reports.withColumn("outcome", F.coalesce("outcome", by_rank))
        .groupBy(*_LABELS)
        .agg(*_totals(), F.sum("records").alias("records"))
    )
    return sums.join(catalogue.hint("shuffle_hash"), "dataset", "left")


def tally(sums: DataFrame) -> list[tuple[str, str | None, int]]:
    return [tuple(row) for row in sums.groupBy("outcome", "note").agg(F.sum("records")).collect()]


def by_key(sums: DataFrame, key: str, day: date) -> DataFrame:
    rows = _sorted_totals(_jobs(sums).fillna(UNKNOWN, key), [key, *_SHARED], *_totals())
    events, hours = F.col("events"), F.col("core_hours")
    rate = F.when((events > 0) & (hours > 0), events / hours).otherwise(-1)
    tier = F.coalesce(F.get(F.split("dataset", "/"), 3), F.lit(UNKNOWN)).alias("tier")
    return rows.select(
        key,
        *_SHARED,
        F.col("RecordTime").alias("rec_time"),
        millionths_as_text(events).alias("sum_evts"),
        millionths_as_text(hours).alias("sum_chr"),
        F.lit(f"{day:%Y%m%d}").alias("date"),
        F.regexp_replace(rate.cast("string"), r"\.0$", "").alias("rate"),
        *([tier] if key == "dataset" else []),
    )


def pileup_table(sums: DataFrame, day: date) -> DataFrame:
    # One name, several with commas between, or a list in JSON's or ClassAd's notation.
    names = F.array_distinct(F.regexp_extract_all("pileups", F.lit(r"""(/[^\s,"'\]}]+)""")))
    uses = _jobs(sums).select(F.explode(names).alias("dataset"), "records")
    return _sorted_totals(uses, ["dataset"], F.sum("records").alias("jobs")).withColumn("date", F.lit(f"{day:%Y%m%d}"))


def _jobs(sums: DataFrame) -> DataFrame:
    return sums.where(F.col("outcome") == "counted")


def _totals() -> list[Column]:
    return [F.max("RecordTime").alias("RecordTime"), *(F.sum(name).alias(name) for name in ("events", "core_hours"))]


def _sorted_totals(rows: DataFrame, keys: list[str], *totals: Column) -> DataFrame:
    # The sums are few and cached, so one task takes them with no shuffle.
    return rows.coalesce(1).groupBy(*keys).agg(*totals).sortWithinPartitions(*keys)
