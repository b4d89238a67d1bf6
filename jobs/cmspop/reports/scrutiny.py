"""The numbers behind the review board's plot: mean bytes on disk, by how many times over their events were read."""

import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from dateutil.relativedelta import relativedelta
from xxhash import xxh3_64_hexdigest

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.anomalies import THIN_SHARE
from cmspop.daily.published import PublishedDay
from cmspop.days import ONE_DAY, days_between
from cmspop.errors import CmspopError, NotReadyError
from cmspop.phedex.fetch import fetch_days
from cmspop.phedex.merge import fold_groups
from cmspop.phedex.parts import local_day
from cmspop.phedex.pipeline import PHEDEX
from cmspop.phedex.summaries import Summaries, open_summaries
from cmspop.phedex.yearly import local_folder
from cmspop.reports.cache import Cache
from cmspop.reports.copies import IS_DISK
from cmspop.reports.coverage import BY_CMSSPARK, event_coverage, other_instance
from cmspop.reports.daily_reads import EVENTS, PER_EVENT, PILEUP, is_ours
from cmspop.reports.history import reads_of
from cmspop.reports.layout import BINS, ScrutinySummary, Window
from cmspop.settings import Settings
from cmspop.storage import LOCAL, is_local

_NEIGHBOURS = 14  # On each side.
_TIER = pl.col("dataset").str.extract(r"([^/]*)$")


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
) -> tuple[ScrutinySummary, pl.DataFrame]:
    """The summary, and a row for each window and dataset.

    `read_dbs` gives dataset, events and created. It is slow, so it is called last, when nothing else can fail.
    """
    longest = window_days(day, max(months))
    gaps = event_coverage(settings, longest).gaps
    doubtful = {each for cause, days in gaps.items() if cause != BY_CMSSPARK for each in days}
    with open_summaries(*_on_local_disk(settings, longest)) as found:
        sound = _sound_days(settings, found)
        uses = [_measure(settings, found, sound, day, n, tiers, groups, doubtful) for n in sorted(set(months))]
    if uses[-1].datasets.is_empty():
        raise CmspopError(f"nothing on T1 or T2 disk from {longest[0]} to {day} passes --tier and --group")
    catalogue = read_dbs()
    table = pl.concat(_sort_into_bins(use, catalogue) for use in uses)
    return ScrutinySummary(day=day, windows=[use.window for use in uses], tiers=[*tiers], groups=[*groups]), table


def _on_local_disk(settings: Settings, days: list[date]) -> tuple[Path, list[date]]:
    """A folder in the yearly merge's layout, and the days to look for in it."""
    source = PHEDEX.output(settings)
    if not is_local(source):
        fetched = fetch_days(source, days, local_folder(settings))
        return local_folder(settings), fetched.copied + fetched.unchanged
    # Copying a year takes longer than parsing it.
    links = Cache(settings).folder / "replicas" / xxh3_64_hexdigest(source.encode())
    links.mkdir(parents=True, exist_ok=True)
    for day in days:
        with suppress(FileExistsError):
            local_day(links, day).symlink_to(PHEDEX.folder(settings, day))
    return links, days


def _sound_days(settings: Settings, summaries: Summaries) -> list[date]:
    """Nothing but its size shows that a day of CMSSpark's was cut short, and it would pass for emptied disks."""
    days = [day for day in summaries.days if not other_instance(PublishedDay.of(settings, PHEDEX, day))]
    sizes = [int(summaries.rows(day).sizes.sum()) for day in days]

    def usual(place: int) -> int:
        neighbours = sizes[max(0, place - _NEIGHBOURS) : place] + sizes[place + 1 : place + 1 + _NEIGHBOURS]
        return statistics.median_low(neighbours or [0])

    return [day for place, day in enumerate(days) if sizes[place] >= THIN_SHARE * usual(place)]


def _measure(
    settings: Settings,
    summaries: Summaries,
    sound_days: list[date],
    last_day: date,
    months: int,
    tiers: Sequence[str],
    groups: Sequence[int],
    doubtful: set[date],
) -> _Use:
    days = window_days(last_day, months)
    disk_days = [day for day in sound_days if day >= days[0]]
    if not disk_days:
        raise NotReadyError(f"{PHEDEX.output(settings)} has no usable replica summary from {days[0]} to {last_day}")
    on_disk = _byte_days(replace(summaries, days=disk_days), tiers, groups)

    totals = {source: np.zeros(len(on_disk), np.int64) for source in ("condor", "pileup")}
    by_cmsspark: dict[date, bool] = {}
    for reads in reads_of(settings, on_disk["dataset"], days, [EVENTS, PILEUP]):
        totals[reads.source][reads.read] += reads.amounts
        if reads.source == "condor":
            by_cmsspark[reads.day] = reads.by_cmsspark
    if not by_cmsspark:
        raise NotReadyError(
            f"{DBS_CONDOR.output(settings)} has no jobs from {days[0]} to {last_day}, so everything would look unused: "
            "run `cmspop dbs-condor`"
        )
    window = Window(
        months=months,
        first_day=days[0],
        days=len(days),
        missing_replica_days=sorted(set(days) - set(summaries.days)),
        doubtful_replica_days=sorted(set(days) & set(summaries.days) - set(disk_days)),
        missing_job_days=sorted(set(days) - set(by_cmsspark)),
        doubtful_job_days=sorted(doubtful & set(by_cmsspark)),
        cmsspark_replica_days=sum(not is_ours(LOCAL.list_folder(PHEDEX.folder(settings, day))) for day in disk_days),
        cmsspark_job_days=sum(by_cmsspark.values()),
    )
    return _Use(window, on_disk.with_columns(read=totals["condor"], pileup_jobs=totals["pileup"]))


def _byte_days(summaries: Summaries, tiers: Sequence[str], groups: Sequence[int]) -> pl.DataFrame:
    # In two halves, as years of a large replica could overflow 64 bits.
    high, low = np.zeros((2, summaries.replica_count), np.int64)
    for ids, sizes in map(summaries.rows, summaries.days):
        np.add.at(high, ids, sizes >> 32)
        np.add.at(low, ids, sizes & 0xFFFFFFFF)
    replicas: pl.DataFrame = summaries.db.sql("FROM replicas ORDER BY id").pl()
    wanted = [pl.col("site").str.contains("^T[12]_"), IS_DISK, ~pl.col("dataset").str.contains("RelVal")]
    if tiers:
        wanted.append(_TIER.str.to_uppercase().is_in([tier.upper() for tier in tiers]))
    if groups:
        wanted.append(pl.lit(replicas["gid"].gather(fold_groups(summaries)).is_in(groups)))
    byte_days = pl.lit(pl.Series(high)).cast(pl.Int128) * 2**32 + pl.Series(low)
    present = replicas.with_columns(byte_days=byte_days).filter(pl.col("byte_days") > 0, *wanted)
    return present.group_by("dataset").agg(pl.sum("byte_days"))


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
            tier=_TIER,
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
