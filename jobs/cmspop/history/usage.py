"""Accesses, jobs and copies, kept so that a period's sums by dataset, tier, campaign or site are quick."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Literal

import polars as pl

from cmspop.condor.layout import SIGNS
from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.history.copies import TIER, copies_on
from cmspop.history.grid import Grid, column
from cmspop.history.months import Days, Measure, Month, day_by_day
from cmspop.history.reading import dataset_accesses, has_file, read_daily_table, read_side_file
from cmspop.history.store import History
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.sources import values
from cmspop.sources.streams import ACCESS_STREAMS

Grouping = Literal["dataset", "tier", "campaign", "site"]
STREAMS_WITH_SITE = [name for name, stream in ACCESS_STREAMS.items() if stream.reports_site]
# `/JetHT/Run2016F-PromptReco-v1/AOD` has the campaign `Run2016F`.
NAME_PARTS = {"tier": TIER, "campaign": pl.col("dataset").str.extract(r"^/[^/]*/([^/-]*)").fill_null(values.UNKNOWN)}
_GROUP_ROWS = 50_000  # Files are sorted by their first key, so a filter on it reads few row groups.


@dataclass(frozen=True)
class Selection:
    """How rows are grouped, and which are taken. An empty filter takes all."""

    by: Grouping
    tiers: tuple[str, ...] = ()
    sites: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()

    @property
    def _filters(self) -> dict[str, tuple[str, ...]]:
        filters = {"tier": self.tiers, "site": self.sites, "dataset": self.datasets}
        return {name: chosen for name, chosen in filters.items() if chosen}

    @property
    def columns(self) -> set[str]:
        return {self.by, *self._filters}

    @property
    def conditions(self) -> list[pl.Expr]:
        return [pl.lit(True), *(pl.col(name).is_in(chosen) for name, chosen in self._filters.items())]


def with_name_parts(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.join(rows.select(pl.col("dataset").unique()).with_columns(**NAME_PARTS), "dataset")


def amounts(month: Month, selection: Selection) -> pl.LazyFrame:
    """The grouping's column, `source`, and `amount`: the sum over the month's days that were asked for."""
    amount = pl.col("total") if month.is_whole else pl.sum_horizontal(month.amounts)
    rows = month.rows.filter(selection.conditions).select(selection.by, "source", amount=amount)
    return rows.filter(pl.col("amount") > 0)


def accesses_measure(selection: Selection) -> Measure:
    """The smallest one that can answer."""
    if "site" not in selection.columns:
        return BY_DATASET
    return BY_SITE_AND_TIER if selection.columns <= {"site", "tier"} else BY_SITE_AND_DATASET


def _finish(keys: list[str], frame: pl.DataFrame, days: list[date]) -> pl.DataFrame:
    summed = frame.with_columns(total=pl.sum_horizontal(pl.lit(0, pl.Int64), *map(column, days)))
    return (with_name_parts(summed) if "dataset" in keys else summed).sort(keys)


def _measure(name: str, pipeline: Pipeline, fill: Callable[[Grid, Days], None], *keys: str) -> Measure:
    return Measure(
        name=name,
        pipeline=pipeline,
        keys=dict.fromkeys([*keys, "source"], pl.String),
        fill=fill,
        finish=partial(_finish, [*keys, "source"]),
        group_rows=_GROUP_ROWS,
    )


def _accesses(day: PublishedDay) -> pl.DataFrame:
    return dataset_accesses(day).select("dataset", source="stream", amount="accesses")


def _at_sites(day: PublishedDay) -> pl.DataFrame:
    """The sites in the rows of EOS hold the file, and need not have read it."""
    rows = read_daily_table(day, ["site_name", "dataset_name", "stream", "nacc"])
    placed = rows.filter(pl.col("stream").is_in(STREAMS_WITH_SITE))
    return with_sites(placed.select(site="site_name", dataset="dataset_name", source="stream", amount="nacc"))


def with_sites(rows: pl.DataFrame) -> pl.DataFrame:
    """A record may give a node in place of its site."""
    names = rows.select(pl.col("site").unique().drop_nulls()).with_columns(plain=values.site_of_node(pl.col("site")))
    return rows.with_columns(pl.col("site").replace(names["site"], names["plain"]))


def _at_sites_by_tier(day: PublishedDay) -> pl.DataFrame:
    return with_name_parts(_at_sites(day)).group_by("site", "tier", "source").agg(pl.sum("amount"))


def _jobs(day: PublishedDay) -> pl.DataFrame:
    """The tables hold no count of jobs, so a day without the side file has none."""
    if not has_file(day, SIGNS):
        return pl.DataFrame(schema={"dataset": pl.String, "source": pl.String, "amount": pl.Int64})
    rows = read_side_file(day, SIGNS, ["dataset", "role", "jobs"])
    return rows.filter(role="input").select("dataset", source=pl.lit("jobs"), amount="jobs")


def copies_measure(history: History) -> Measure:
    """Bytes on disk by node. `source` says whether the copy is `complete`, a `fragment` or `unknown`."""
    state = pl.col("complete").replace_strict({True: "complete", False: "fragment"}, default="unknown")

    def fill(grid: Grid, days: Days) -> None:
        for day in days:
            copies = copies_on(history, day).select("dataset", "site", "node", source=state, amount="bytes")
            grid.put(day, grid.number(copies.lazy()))

    return _measure("disk_copies", PHEDEX, fill, "dataset", "site", "node")


BY_DATASET = _measure("accesses_by_dataset", POPULARITY, day_by_day(_accesses), "dataset")
BY_SITE_AND_DATASET = _measure("accesses_by_site_and_dataset", POPULARITY, day_by_day(_at_sites), "site", "dataset")
BY_SITE_AND_TIER = _measure("accesses_by_site_and_tier", POPULARITY, day_by_day(_at_sites_by_tier), "site", "tier")
FINISHED_JOBS = _measure("finished_jobs", DBS_CONDOR, day_by_day(_jobs), "dataset")
USAGE = (BY_DATASET, BY_SITE_AND_DATASET, BY_SITE_AND_TIER, FINISHED_JOBS)
