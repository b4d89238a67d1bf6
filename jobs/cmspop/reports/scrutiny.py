"""The numbers behind the review board's plot: mean bytes on disk, by how many times over their events were read."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

import polars as pl
from dateutil.relativedelta import relativedelta

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.anomalies import THIN_SHARE
from cmspop.days import ONE_DAY, days_between
from cmspop.errors import CmspopError, NotReadyError
from cmspop.history.copies import TIER
from cmspop.history.grid import column
from cmspop.history.months import Month
from cmspop.history.owners import OWNED
from cmspop.history.replicas import IS_DISK, KEY, REPLICAS, fold_groups, group_folds
from cmspop.history.signs import JOBS, PER_EVENT
from cmspop.history.store import History
from cmspop.phedex.pipeline import PHEDEX
from cmspop.reports.cold import find_site
from cmspop.reports.coverage import BY_CMSSPARK, measure_coverage, other_instance
from cmspop.reports.layout import BINS, ScrutinySummary, Window
from cmspop.settings import Settings
from cmspop.sources import values

_NEIGHBOURS = 14  # On each side.


@dataclass(frozen=True)
class _Year:
    """The days of the longest window."""

    history: History
    replicas: list[Month]
    sound_replica_days: list[date]
    jobs: list[Month]
    doubtful_job_days: set[date]


@dataclass(frozen=True)
class _Use:
    """A window before DBS is asked. `datasets` has dataset, byte_days, read and pileup_jobs."""

    window: Window
    datasets: pl.DataFrame


def window_days(last_day: date, months: int) -> list[date]:
    return days_between(last_day - relativedelta(months=months) + ONE_DAY, last_day)


def scrutinise(
    settings: Settings,
    day: date,
    months: Sequence[int],
    read_dbs: Callable[[], pl.DataFrame],
    tiers: Sequence[str] = (),
    groups: Sequence[int] = (),
    site: str | None = None,
    owner: str | None = None,
) -> tuple[ScrutinySummary, pl.DataFrame]:
    """The summary, and a row for each window and dataset.

    `read_dbs` gives dataset, events and created. It is slow, so it is called last, when nothing else can fail.
    """
    history, longest = History(settings), window_days(day, max(months))
    jobs = list(history.months(JOBS, longest))
    [coverage] = measure_coverage(history, DBS_CONDOR, longest, needs_events=True)
    doubtful = {each for cause, days in coverage.gaps.items() if cause != BY_CMSSPARK for each in days}
    replicas = list(history.months(REPLICAS, longest))
    year = _Year(history, replicas, _sound_days(history, replicas), jobs, doubtful)
    summary = ScrutinySummary(day=day, windows=[], tiers=[*tiers], groups=[*groups], owner=owner)
    if site is not None:
        nodes = pl.concat(
            [pl.LazyFrame(schema={"node": pl.String}), *(each.rows.select(node="site").unique() for each in replicas)]
        )
        summary.site = find_site(nodes.with_columns(site=values.site_of_node(pl.col("node"))).collect(), site, day)[0]
    if owner:
        year = _with_owners(year, longest, groups)
    uses = [_measure(year, window_days(day, n), n, summary) for n in sorted(set(months))]
    if uses[-1].datasets.is_empty():
        where = summary.site or "T1 or T2"
        raise CmspopError(f"nothing on {where} disk from {longest[0]} to {day} passes --tier, --group and --owner")
    summary.windows = [use.window for use in uses]
    summary.warning = _check_job_days(settings, summary.windows)
    catalogue = read_dbs()
    return summary, pl.concat(_sort_into_bins(use, catalogue) for use in uses)


def _with_owners(year: _Year, days: list[date], groups: Sequence[int]) -> _Year:
    """A day whose dump had no rules counts as a day with no replica summary."""
    if groups:
        raise CmspopError("--group is PhEDEx's and --owner is Rucio's: give one of them")
    owned = list(year.history.months(OWNED, days))
    if not (with_rules := {day for month in owned for day in month.days}):
        raise NotReadyError(f"no replica day from {days[0]} to {days[-1]} has Rucio's rules, which --owner needs")
    return replace(year, replicas=owned, sound_replica_days=sorted(with_rules.intersection(year.sound_replica_days)))


def _check_job_days(settings: Settings, windows: list[Window]) -> str | None:
    """A warning or a refusal, since a day with no jobs makes everything look less used."""

    def under(share: float) -> str:
        short = [each for each in windows if each.sound_job_days < share * each.days]
        return ", ".join(f"{each.sound_job_days} of {each.days} days ({each.months}-month window)" for each in short)

    if counts := under(settings.reports.least_job_coverage):
        raise NotReadyError(
            f"there is no scrutiny plot: HTCondor has sound records for only {counts}. "
            "Run the other days with `cmspop backfill`, or choose shorter windows with --months"
        )
    counts = under(settings.cold_coverage)
    return f"INCOMPLETE. HTCondor has sound records for only {counts}, so data looks less used." if counts else None


def _sound_days(history: History, replicas: list[Month]) -> list[date]:
    """Nothing but its size shows that a day of CMSSpark's was cut short, and it would pass for emptied disks."""
    days, sizes = [], []
    for month in replicas:
        for day, size in zip(month.days, month.rows.select(month.amounts.sum()).collect().row(0), strict=True):
            if not other_instance(history.day(PHEDEX, day)):
                days.append(day)
                sizes.append(size)

    def usual(place: int) -> int:
        neighbours = sizes[max(0, place - _NEIGHBOURS) : place] + sizes[place + 1 : place + 1 + _NEIGHBOURS]
        return int(statistics.median_low(neighbours or [0]))

    return [day for place, day in enumerate(days) if sizes[place] >= THIN_SHARE * usual(place)]


def _measure(year: _Year, days: list[date], months: int, chosen: ScrutinySummary) -> _Use:
    history, span = year.history, f"from {days[0]} to {days[-1]}"
    if not (disk_days := {day for day in year.sound_replica_days if day >= days[0]}):
        raise NotReadyError(f"{PHEDEX.output(history.settings)} has no usable replica summary {span}")
    if not (job_days := {day for month in year.jobs for day in month.days if day >= days[0]}):
        raise NotReadyError(
            f"{DBS_CONDOR.output(history.settings)} has no jobs {span}, so everything would look unused: "
            "run `cmspop dbs-condor`"
        )
    replica_days = {day for month in year.replicas for day in month.days if day >= days[0]}
    window = Window(
        months=months,
        first_day=days[0],
        days=len(days),
        missing_replica_days=sorted(set(days) - replica_days),
        doubtful_replica_days=sorted(replica_days - disk_days),
        missing_job_days=sorted(set(days) - job_days),
        doubtful_job_days=sorted(year.doubtful_job_days & job_days),
        cmsspark_replica_days=sum(history.day(PHEDEX, day).by_cmsspark for day in disk_days),
        cmsspark_job_days=sum(history.day(DBS_CONDOR, day).by_cmsspark for day in job_days),
    )
    datasets = _byte_days(_totals(year.replicas, list(OWNED.keys) if chosen.owner else KEY, disk_days), chosen)
    jobs = _totals(year.jobs, ["dataset", "source"], job_days).cast({"total": pl.Int64})
    for source, name in (("condor", "read"), ("pileup", "pileup_jobs")):
        own = jobs.filter(source=source).select("dataset", pl.col("total").alias(name))
        datasets = datasets.join(own, "dataset", how="left").with_columns(pl.col(name).fill_null(0))
    return _Use(window, datasets)


def _totals(months: list[Month], keys: list[str], days: set[date]) -> pl.DataFrame:
    """The keys that these days have, and their `total`. Years of a large replica overflow 64 bits."""
    sums = []
    for month in months:
        if names := [column(day) for day in month.days if day in days]:
            present = month.rows.filter(pl.any_horizontal(pl.col(names).is_not_null()))
            sums.append(present.select(*keys, total=pl.sum_horizontal(pl.col(names).cast(pl.Int128))))
    return pl.concat(sums).group_by(keys).sum().collect(engine="streaming")


def _byte_days(replicas: pl.DataFrame, chosen: ScrutinySummary) -> pl.DataFrame:
    node, tiers, groups = pl.col("site"), chosen.tiers, chosen.groups
    is_there = (
        (node == chosen.site) | (values.site_of_node(node) == chosen.site)
        if chosen.site
        else node.str.contains("^T[12]_")
    )
    wanted = [is_there, IS_DISK, ~pl.col("dataset").str.contains("RelVal")]
    if chosen.owner:
        wanted.append(pl.col("category") == chosen.owner)
    if tiers:
        wanted.append(TIER.str.to_uppercase().is_in([tier.upper() for tier in tiers]))
    if groups:
        replicas = fold_groups(replicas, group_folds(replicas))
        wanted.append(pl.col("gid").is_in(groups))
    return replicas.filter(pl.col("total") > 0, *wanted).group_by("dataset").agg(byte_days=pl.sum("total"))


def _sort_into_bins(use: _Use, catalogue: pl.DataFrame) -> pl.DataFrame:
    """Also fills in the window's bars."""
    window = use.window
    read, size = pl.col("read").cast(pl.Int128), pl.col("events").cast(pl.Int128) * PER_EVENT
    is_measured = (pl.col("events") > 0).fill_null(False)
    half_up = (2 * read + size) // (2 * size)
    position = (
        pl.when(read == 0)
        .then(pl.when(pl.col("created") < window.first_day).then(BINS.index("0-old")).otherwise(BINS.index("0")))
        .otherwise(pl.when(is_measured).then(half_up.clip(1, 15)).otherwise(1) + BINS.index("0"))
    )
    # Rounding the running total, and not each dataset, makes rows add up to their bar and bars to the mean.
    left_out = len(window.missing_replica_days) + len(window.doubtful_replica_days)
    running = pl.col("byte_days").cum_sum() // (window.days - left_out)
    table = (
        use.datasets.join(catalogue, "dataset", how="left")
        .with_columns(position=position.cast(pl.Int32))
        .sort("position", "byte_days", "dataset", descending=[False, True, False])
        .select(
            months=pl.lit(window.months),
            bin=pl.lit(pl.Series(BINS)).gather("position"),
            dataset="dataset",
            tier=TIER,
            bytes=(running - running.shift(fill_value=0)).cast(pl.Int64),
            accesses=pl.when(is_measured).then(pl.col("read") / PER_EVENT / pl.col("events")),
            events_read=pl.col("read") / PER_EVENT,
            events="events",
            created="created",
            pileup_jobs="pileup_jobs",
        )
    )
    window.bars = dict.fromkeys(BINS, 0) | dict(table.group_by("bin").agg(pl.sum("bytes")).rows())
    window.pileup_bytes = int(table.filter(pl.col("events_read") == 0, pl.col("pileup_jobs") > 0)["bytes"].sum())
    window.unmeasured_bytes = int(table.filter(~is_measured)["bytes"].sum())
    return table
