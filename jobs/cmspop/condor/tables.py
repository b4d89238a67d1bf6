"""From HTCondor's reports to its tables, counting each finished job once."""

from datetime import date

import polars as pl

from cmspop.archive.folders import Input
from cmspop.sources import condor
from cmspop.sources.values import UNKNOWN, millionths_as_text
from cmspop.spark.chunks import Chunk
from cmspop.spark.context import Spark
from cmspop.spark.frames import DistributedFrame
from cmspop.spark.keys import KEY, with_key
from cmspop.spark.scan import scan

_SHARED = ["user", "ExitCode", "Type", "TaskType"]
_LABELS = ["dataset", "campaign", "task_type", *_SHARED, "pileups", "outcome", "note"]
_AMOUNTS = ["RecordTime", "events", "core_hours"]
_TOTALS = [pl.col("RecordTime").max(), pl.col("events", "core_hours", "records").sum()]
# A field holds one name, several with commas between, or a list in JSON's or ClassAd's notation.
_NAME = r"""/[^\s,"'\]}#]+"""
# The columns that name a dataset, and the fields that they come from.
SIGN_FIELDS = {
    "dataset": "DESIRED_CMSDataset",
    "block": "CRAB_DataBlock",
    "primary": "CMSPrimary",
    "pileups": "DESIRED_CMSPileups",
}


def read_reports(spark: Spark, day_folder: Input, day: date) -> DistributedFrame:
    """A row for each report of a finished job, and a count of the others.

    A row in which `role` is set is neither: it counts the `reports` of any kind that name a dataset or give a field.
    """

    def narrow(chunk: Chunk) -> pl.DataFrame:
        reports = condor.parse(chunk, day).with_columns(records=1)
        others = reports.drop_nulls("outcome").group_by("outcome", "note").agg(pl.col("records").sum())
        finished = with_key(reports.filter(pl.col("outcome").is_null()), "GlobalJobId")
        return pl.concat([finished, others, _sum_signs(reports)], how="diagonal_relaxed")

    amounts = [*_AMOUNTS, "updated", "records", "reports"]
    schema = {**KEY, **dict.fromkeys([*_LABELS, "role"], pl.String), **dict.fromkeys(amounts, pl.Int64)}
    return scan(spark, day_folder.files, narrow, schema)


def _names(column: str) -> pl.Expr:
    return pl.col(column).fill_null("").str.extract_all(_NAME)


def _sum_signs(reports: pl.DataFrame) -> pl.DataFrame:
    alike = reports.group_by(list(SIGN_FIELDS)).agg(reports=pl.len().cast(pl.Int64))
    roles = {"input": pl.concat_list(map(_names, ["dataset", "block", "primary"])), "pileup": _names("pileups")}
    named = [alike.select("reports", dataset=names.list.unique(), role=pl.lit(role)) for role, names in roles.items()]
    signs = pl.concat(named).explode("dataset").drop_nulls().group_by("dataset", "role").sum()
    giving = alike.select(
        pl.col("reports").filter(pl.col(column).str.contains(_NAME)).sum().alias(field)
        for column, field in SIGN_FIELDS.items()
    )
    fields = giving.unpivot(variable_name="note", value_name="reports").with_columns(role=pl.lit("field"))
    return pl.concat([with_key(signs.with_columns(name="dataset"), "name"), fields], how="diagonal")


def sum_signs(reports: pl.DataFrame) -> pl.DataFrame:
    return reports.drop_nulls("role").group_by("dataset", "role", "note").agg(pl.sum("reports"))


def signs_table(signs: pl.DataFrame, jobs: pl.DataFrame) -> pl.DataFrame:
    as_input = jobs.group_by("dataset").agg(jobs=pl.sum("records")).with_columns(role=pl.lit("input"))
    counted = pl.concat([as_input, _pileups(jobs).with_columns(role=pl.lit("pileup"))])
    named = signs.filter(pl.col("role") != "field").drop("note").join(counted, ["dataset", "role"], "left")
    return named.with_columns(pl.col("jobs").fill_null(0)).sort("dataset", "role")


def records_with(signs: pl.DataFrame) -> dict[str, int]:
    return dict(signs.filter(role="field").select("note", "reports").sort("note").rows())


def sum_jobs(reports: pl.DataFrame) -> pl.DataFrame:
    """Sums at the finest grain that any table needs, with the accounting in `outcome`, `note` and `records`."""
    # CRAB updates a job's report without changing its RecordTime.
    # The other columns only break ties, so that the result does not depend on the order of reading.
    in_order = reports.drop_nulls("records").sort("RecordTime", "updated", "events", "core_hours", *_LABELS)
    by_rank = pl.when(pl.col("key").is_last_distinct()).then(pl.lit("counted")).otherwise(pl.lit("duplicate"))
    ranked = in_order.with_columns(pl.col("outcome").fill_null(by_rank))
    return ranked.group_by(_LABELS).agg(*_TOTALS, with_events=(pl.col("events") > 0).cast(pl.Int64).sum())


def counted_with(jobs: pl.DataFrame) -> dict[str, int]:
    """How many jobs give each of the facts that the reports rest on."""
    records = pl.col("records")
    return jobs.select(
        dataset=records.filter(pl.col("dataset").is_not_null()).sum(),
        events=pl.sum("with_events"),
        pileup=records.filter(pl.col("pileups").str.contains(_NAME)).sum(),
    ).row(0, named=True)


def table(jobs: pl.DataFrame, name: str, day: date) -> pl.DataFrame:
    stamp = pl.lit(f"{day:%Y%m%d}").alias("date")
    return _pileups(jobs).with_columns(stamp) if name == "pileup" else _by_key(jobs, name, stamp)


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


def _pileups(jobs: pl.DataFrame) -> pl.DataFrame:
    uses = jobs.select("records", dataset=_names("pileups").list.unique()).explode("dataset").drop_nulls()
    return uses.group_by("dataset").agg(jobs=pl.col("records").sum()).sort("dataset")
