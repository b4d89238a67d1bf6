"""What lies on disk on one day."""

from datetime import date

import polars as pl

from cmspop.errors import DataError, NotReadyError
from cmspop.history.grid import column
from cmspop.history.reading import check_files, has_file, read_side_file
from cmspop.history.replicas import IS_DISK, REPLICAS, from_stamp
from cmspop.history.store import History
from cmspop.phedex.layout import COPIES, ON_TAPE
from cmspop.phedex.pipeline import PHEDEX
from cmspop.sources import values

TIER = pl.col("dataset").str.split("/").list.last()
SCHEMA = pl.Schema(
    {
        "dataset": pl.String,
        "node": pl.String,
        "site": pl.String,
        "bytes": pl.Int64,
        "complete": pl.Boolean,  # False for a fragment.
        "since": pl.Date,  # When its first bytes arrived.
        "newest": pl.Date,  # When its last bytes arrived.
        "accessed": pl.Date,
        "catalogued": pl.Boolean,  # Whether DBS has all of the dataset.
        "locked_bytes": pl.Int64,
        "locks": pl.Int64,
        "on_tape": pl.Boolean,  # Whether tape has all of the dataset.
    }
)


def snapshot_day(history: History, day: date) -> date | None:
    """When the replica catalogue behind the day's copies was dumped. CMSSpark's days do not say."""
    summary = history.day(PHEDEX, day).summary()
    return summary.inputs["replicas"].taken if summary and "replicas" in summary.inputs else None


def copies_on(history: History, day: date) -> pl.DataFrame:
    """A row of `SCHEMA` for each dataset and disk node. What the day does not say is null."""
    published = history.day(PHEDEX, day)
    if not published.exists:
        folder = published.folder()
        raise NotReadyError(f"{folder} has no replica summary: run `cmspop phedex --date {day}`, or check --root")
    check_files(published)
    if has_file(published, COPIES):
        copies = read_side_file(published, COPIES).filter("on_disk", pl.col("bytes") > 0)
    else:
        copies = _from_summary(history, day)
    if published.summary():
        on_tape = read_side_file(published, ON_TAPE, ["dataset"])["dataset"]
        copies = copies.with_columns(on_tape=pl.col("dataset").is_in(on_tape.implode()))
    sites = copies.select(pl.col("node").unique()).with_columns(site=values.site_of_node(pl.col("node")))
    return copies.join(sites, "node").match_to_schema(SCHEMA, missing_columns="insert", extra_columns="ignore")


def _from_summary(history: History, day: date) -> pl.DataFrame:
    """For a day of format version 1, or CMSSpark's. It shows only that a copy is smaller than another."""
    if not (month := next(history.months(REPLICAS, [day]), None)):
        raise DataError(f"{history.day(PHEDEX, day).folder()} has no rows: run `cmspop phedex --date {day}`")
    size = pl.col("bytes")
    return (
        month.rows.select("dataset", "site", "rdate", bytes=month.amounts)
        .filter(IS_DISK, size > 0)
        .group_by("dataset", node="site")
        .agg(size.sum(), since=pl.min("rdate"), newest=pl.max("rdate"))
        .with_columns(
            since=from_stamp(pl.col("since")),
            newest=from_stamp(pl.col("newest")),
            complete=pl.when(size < size.max().over("dataset")).then(False),
        )
        .collect()
    )


def last_on_disk(history: History, days: list[date], is_wanted: pl.Expr) -> pl.DataFrame:
    """dataset, last_on_disk: the wanted datasets that were on disk on any of the days. Damaged days are passed over."""
    found = [pl.LazyFrame(schema={"dataset": pl.String, "last_on_disk": pl.Date})]
    for month in history.months(REPLICAS, days, damage={}):
        present = [pl.when(pl.col(column(day)) > 0).then(pl.lit(day)) for day in month.days]
        found.append(month.rows.filter(is_wanted, IS_DISK).select("dataset", last_on_disk=pl.max_horizontal(present)))
    return pl.concat(found).drop_nulls().group_by("dataset").max().collect()
