"""What was read most in a period, and by how many people."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby

import polars as pl

from cmspop.daily.published import published_days
from cmspop.days import days_ending
from cmspop.errors import NotReadyError
from cmspop.history.store import History
from cmspop.history.usage import BY_DATASET, BY_SITE_AND_TIER, Grouping, Selection
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.usage import ALL_DAYS, Usage
from cmspop.settings import Settings
from cmspop.sources.streams import ACCESS_STREAMS
from cmspop.sources.values import NODE_ENDING

USUAL_DAYS = 30
USUAL_LIMIT = 20
MUCH_READ_SHARE = 0.1  # Of the datasets that were read.
ENOUGH_COPIES = 2
COLUMNS = (*(name for stream in ACCESS_STREAMS for name in (stream, f"{stream}_users")), "jobs", "bytes", "copies")


@dataclass(frozen=True)
class Ranking:
    """A null is unknown, and never stands for zero."""

    days: Sequence[date]
    rows: pl.DataFrame  # The grouping, COLUMNS, and for datasets `few_copies`. The most read comes first.
    months: pl.DataFrame  # If asked for: the grouping, `month` and COLUMNS, for each of `rows` and each month.
    groups: int  # How many rows there are without the limit.
    lacking: Mapping[str, list[date]]  # For each source that is shown, the days that it lacks before it was retired.
    notes: Sequence[str]  # All that a reader must know about gaps, as sentences.
    disk_note: str  # Which day `bytes` and `copies` are of.
    streams: Sequence[str]  # Those that have any day in the period.


def usual_period(settings: Settings, last: date | None = None) -> list[date]:
    """The days that end with `last`, by default the newest one counted."""
    if not (last := last or next(published_days(settings, POPULARITY), None)):
        raise NotReadyError(f"{POPULARITY.output(settings)} has no day yet: run `cmspop aggregate`, or check --root")
    return days_ending(last, USUAL_DAYS)


def known_sites(history: History, days: Sequence[date]) -> list[str]:
    return _distinct("site", [month.rows for month in history.months(BY_SITE_AND_TIER, days, damage={})])


def known_tiers(history: History, days: Sequence[date]) -> list[str]:
    return _distinct("tier", [month.rows for month in history.months(BY_DATASET, days, damage={})])


def _distinct(name: str, tables: list[pl.LazyFrame]) -> list[str]:
    return sorted({value for table in tables for value in table.select(name).unique().collect()[name]})


def rank(
    history: History,
    days: Sequence[date],
    by: Grouping = "dataset",
    tiers: Sequence[str] = (),
    site: str | None = None,
    dataset: str | None = None,
    limit: int | None = USUAL_LIMIT,
    per_month: bool = False,
) -> Ranking:
    selection = Selection(by, tuple(tier.strip().upper() for tier in tiers), datasets=(dataset,) if dataset else ())
    if site:
        selection = replace(selection, sites=_spellings_of(site, history, days))
    usage = Usage(history, days, selection)
    largest = pl.max_horizontal(list(ACCESS_STREAMS)).fill_null(0)
    ranked = usage.use({ALL_DAYS: days}).sort(-largest, -pl.col("jobs").fill_null(0), by)
    top = ranked.head(limit or len(ranked))
    names = top[by].to_list() if len(top) < len(ranked) else None

    months = {month: list(each) for month, each in groupby(days, lambda day: f"{day:%Y-%m}")} if per_month else {}
    periods = {ALL_DAYS: days, **months}
    wanted = top.select(by).join(pl.DataFrame({"period": list(periods)}), how="cross", maintain_order="left_right")
    use = pl.concat([top, usage.use(months, names)]) if months else top
    table = usage.table(wanted, use, periods, names)

    rows = table.filter(period=ALL_DAYS).select(by, *COLUMNS)
    if by == "dataset" and not site:
        read = ranked.select(largest.filter(largest > 0)).to_series()
        much = read.quantile(1 - MUCH_READ_SHARE, "higher") or 1
        rows = rows.with_columns(few_copies=(largest >= much) & (pl.col("copies") < ENOUGH_COPIES))
    trend = table.filter(pl.col("period") != ALL_DAYS).select(by, pl.col("period").alias("month"), *COLUMNS)
    return Ranking(days, rows, trend, len(ranked), usage.lacking, usage.notes, usage.disk_note, usage.streams)


def _spellings_of(site: str, history: History, days: Sequence[date]) -> tuple[str, ...]:
    """A site or one of its nodes, in any case."""
    known, typed = known_sites(history, days), site.strip()
    if spellings := tuple(name for name in known if re.fullmatch(f"{re.escape(name)}({NODE_ENDING})?", typed, re.I)):
        return spellings
    raise NotReadyError(
        f"no stream reports a read at {site!r} from {days[0]} to {days[-1]}. "
        f"Those with reads are: {', '.join(known) or 'none'}"
    )
