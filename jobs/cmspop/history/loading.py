"""`cmspop.load`: published days as one typed frame."""

import logging
from collections.abc import Callable, Iterator
from datetime import date

import polars as pl

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.days import days_between, describe_days, parse_day
from cmspop.errors import CmspopError, NotReadyError
from cmspop.history.grid import column
from cmspop.history.months import Measure
from cmspop.history.reading import Columns, check_files, is_being_written, naming_damage, read_csv, read_daily_table
from cmspop.history.replicas import NO_GROUP, REPLICAS, from_stamp
from cmspop.history.signs import READS
from cmspop.history.store import History
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings, load_settings
from cmspop.sources.values import UNKNOWN

_Days = Iterator[tuple[date, pl.DataFrame]]
_JOB_COLUMNS: Columns = {
    "dataset": pl.String,
    "user": pl.String,
    "ExitCode": pl.String,
    "Type": pl.String,
    "TaskType": pl.String,
    "rec_time": pl.Float64,
    "sum_evts": pl.Float64,
    "sum_chr": pl.Float64,
    "rate": pl.Float64,
    "tier": pl.String,
}
log = logging.getLogger(__name__)


def load(table: str, first: date | str, last: date | str, settings: Settings | None = None) -> pl.DataFrame:
    """The days from `first` to `last` of `accesses`, `reads`, `replicas` or `jobs`, with the column `day` first.

    Missing days are logged. Raises `CmspopError` if a day is damaged, or none is there.
    """
    if table not in _TABLES:
        raise CmspopError(f"{table!r} is not a table: choose from {', '.join(_TABLES)}")
    days = days_between(_as_day(first), _as_day(last))
    pipeline, read = _TABLES[table]
    history = History(settings or load_settings())
    found = {day: rows.select(pl.lit(day).alias("day"), pl.all()) for day, rows in read(history, days) if len(rows)}
    if not found:
        raise NotReadyError(f"{pipeline.output(history.settings)} has no day from {days[0]} to {days[-1]}")
    if missing := [day for day in days if day not in found]:
        log.warning("The table %s lacks %s", table, describe_days(missing))
    return pl.concat(found.values())


def _as_day(day: date | str) -> date:
    return parse_day(day if isinstance(day, str) else f"{day:%Y%m%d}")


def _cached(history: History, measure: Measure, days: list[date], *columns: str | pl.Expr, amount: str) -> _Days:
    for month in history.months(measure, days):
        rows = month.rows.sort(list(measure.keys)).select(*columns, month.amounts).collect()
        names = rows.columns[: len(columns)]
        for day in month.days:
            yield day, rows.select(*names, pl.col(column(day)).alias(amount)).drop_nulls(amount)


def _reads(history: History, days: list[date]) -> _Days:
    return _cached(history, READS, days, pl.col("source").alias("stream"), "dataset", amount="accesses")


def _replicas(history: History, days: list[date]) -> _Days:
    created, group = from_stamp(pl.col("rdate")), pl.col("gid").replace(NO_GROUP, None)
    columns = (created.alias("replica_date"), group.alias("groupid"))
    return _cached(history, REPLICAS, days, "site", "dataset", *columns, amount="size")


def _published(history: History, pipeline: Pipeline, days: list[date]) -> Iterator[tuple[date, PublishedDay]]:
    for day in days:
        if (published := history.day(pipeline, day)).files() and not is_being_written(published):
            check_files(published)
            yield day, published


def _accesses(history: History, days: list[date]) -> _Days:
    for day, published in _published(history, POPULARITY, days):
        with naming_damage(published.folder()):
            yield (
                day,
                read_daily_table(published)
                .drop("timestamp")
                .with_columns(
                    pl.col("site_name", "site_tier").replace(UNKNOWN, None),
                    pl.col("distinct_users").cast(pl.Int64),
                    pl.col("cpu_time").cast(pl.Float64).replace(-1, None),
                ),
            )


def _jobs(history: History, days: list[date]) -> _Days:
    """It names users, so it is never cached."""
    for day, published in _published(history, DBS_CONDOR, days):
        with naming_damage(published.folder()):
            yield (
                day,
                read_csv(published, _JOB_COLUMNS).with_columns(
                    pl.col("dataset", "tier").replace(UNKNOWN, None),
                    pl.col("ExitCode").cast(pl.Int64, strict=False),
                    pl.col("rec_time").cast(pl.Int64).cast(pl.Datetime("ms", "UTC")),
                    pl.col("rate").replace(-1, None),
                ),
            )


_TABLES: dict[str, tuple[Pipeline, Callable[[History, list[date]], _Days]]] = {
    "accesses": (POPULARITY, _accesses),
    "reads": (POPULARITY, _reads),
    "replicas": (REPLICAS.pipeline, _replicas),
    "jobs": (DBS_CONDOR, _jobs),
}
