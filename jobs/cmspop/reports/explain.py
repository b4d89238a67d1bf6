"""One dataset: who read it and when, where it lies, and why it is or is not cold. No Spark, and no plotting."""

from collections import Counter
from datetime import date

import msgspec
import polars as pl

from cmspop.daily.published import published_days
from cmspop.days import ONE_DAY, days_ending
from cmspop.errors import CmspopError, NotReadyError
from cmspop.history.pipelines import PIPELINES
from cmspop.phedex.pipeline import PHEDEX
from cmspop.reports.copies import copies_on, snapshot_day
from cmspop.reports.coverage import UNBROKEN_DAYS, find_objection, measure_coverage
from cmspop.reports.daily_reads import PER_EVENT
from cmspop.reports.history import reads_of
from cmspop.reports.layout import UNITS, Coverage
from cmspop.reports.verdicts import Verdict, days_to_search, judge
from cmspop.settings import Settings

LONGEST_TEXT = 1000


class UnknownDatasetError(CmspopError):
    """The dataset is not on disk, and no read of it is known."""


class Reads(msgspec.Struct, kw_only=True):
    """What one source saw. Its days add up; different sources do not."""

    source: str  # A key of `layout.UNITS`.
    unit: str
    last_read: date | None
    by_day: dict[date, int]  # Only days with a read, oldest first. A job may read 0 events.
    by_month: dict[str, int]  # The same, by YYYY-MM.
    records_from: date | None = None  # The earliest day of its pipeline in which reads were looked for.


class Copy(msgspec.Struct, kw_only=True):
    site: str
    bytes: int
    since: date
    newest: date  # When the last of its bytes arrived.


class Explanation(msgspec.Struct, kw_only=True):
    dataset: str
    day: date  # The day of the copies, and the last of the window.
    first_day: date  # Of the window.
    history_from: date | None  # The earliest day in which reads were looked for.
    verdict: Verdict
    reason: str  # The verdict and its grounds, as a sentence or two.
    reads: list[Reads]  # Each source that is in use or saw a read.
    copies: list[Copy]  # Largest first.
    snapshot_day: date | None  # Of the replica catalogue behind `copies` and `on_tape`. None: not known.
    on_tape: bool | None  # Whether tape holds a complete copy. None: not known.
    coverage: list[Coverage]


class Match(msgspec.Struct, kw_only=True):
    dataset: str
    bytes: int  # Of all its copies on disk.
    sites: int


class Matches(msgspec.Struct, kw_only=True):
    day: date
    total: int
    datasets: list[Match]  # An exact match first, then the largest.


def explain(settings: Settings, dataset: str, day: date | None = None, days: int | None = None) -> Explanation:
    """Judge `dataset` as `cmspop cold` would over the `days` that end on `day`.

    The defaults are the setting `reports.cold_days` and the newest day that all pipelines have done.
    Raises `UnknownDatasetError`, or another `CmspopError` or an `OSError` when the outputs are absent or damaged.
    """
    dataset = _checked(dataset)
    last_day = day or _newest_day(settings)
    window = days_ending(last_day, days or settings.reports.cold_days)
    rows = copies_on(settings, last_day).filter(dataset=dataset).sort("bytes", "site", descending=[True, False])
    copies = msgspec.convert(rows.to_dicts(), list[Copy])
    seen, records_from = _seen(settings, dataset, days_to_search(settings, window))
    if not copies and not seen:
        raise UnknownDatasetError(f"{dataset!r} is not on disk on {last_day}, and no read of it is known")

    coverage = measure_coverage(settings, window)
    shown = {*seen, *(source.source for source in coverage), "pileup"}
    reads = [_as_reads(source, seen.get(source, {}), records_from.get(source)) for source in UNITS if source in shown]
    verdict, reason = _judge(reads, copies, window, find_objection(settings, coverage, window))
    return Explanation(
        dataset=dataset,
        day=last_day,
        first_day=window[0],
        history_from=min(records_from.values(), default=None),
        verdict=verdict,
        reason=reason,
        reads=reads,
        copies=copies,
        snapshot_day=snapshot_day(settings, last_day),
        on_tape=rows["on_tape"][0] if copies else None,
        coverage=coverage,
    )


def search_datasets(settings: Settings, text: str, limit: int = 50) -> Matches:
    """The datasets on disk on the newest day whose names hold every word of `text`, in any case. `*` is a wildcard.

    Raises as `explain` does when there is no replica summary.
    """
    text, day = _checked(text), _newest_day(settings)
    name = pl.col("dataset").str.to_lowercase()
    patterns = [".*".join(map(pl.escape_regex, word.split("*"))) for word in text.lower().split()]
    found = (
        copies_on(settings, day)
        .group_by("dataset")
        .agg(pl.sum("bytes"), sites=pl.len())
        .filter(pl.lit(True), *map(name.str.contains, patterns))
    )
    best = found.sort(name == text.lower(), "bytes", "dataset", descending=[True, True, False]).head(limit)
    return Matches(day=day, total=len(found), datasets=msgspec.convert(best.to_dicts(), list[Match]))


def _checked(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise UnknownDatasetError(f"no dataset has a name of more than {LONGEST_TEXT:,} characters")
    return text.strip().encode(errors="replace").decode()


def _seen(settings: Settings, dataset: str, days: list[date]) -> tuple[dict[str, dict[date, int]], dict[str, date]]:
    """By source: its reads of the dataset, and the first day of which it has records."""
    seen: dict[str, dict[date, int]] = {}
    records_from: dict[str, date] = {}
    for reads in reads_of(settings, pl.Series([dataset]), days):
        records_from.setdefault(reads.source, reads.day)
        for amount in reads.amounts.tolist():
            seen.setdefault(reads.source, {})[reads.day] = amount // PER_EVENT if reads.source == "condor" else amount
    return seen, records_from


def _as_reads(source: str, by_day: dict[date, int], records_from: date | None) -> Reads:
    by_month: Counter[str] = Counter()
    for day, amount in by_day.items():
        by_month[f"{day:%Y-%m}"] += amount
    return Reads(
        source=source,
        unit=UNITS[source],
        last_read=max(by_day, default=None),
        by_day=by_day,
        by_month=dict(by_month),
        records_from=records_from,
    )


def _judge(reads: list[Reads], copies: list[Copy], window: list[date], objection: str | None) -> tuple[Verdict, str]:
    first, span = window[0], f"the {len(window)}-day window from {window[0]} to {window[-1]}"
    last_reads = {each.source: each.last_read for each in reads if each.last_read}
    last_read, newest = max(last_reads.values(), default=None), max((copy.newest for copy in copies), default=None)
    verdict: Verdict = pl.select(
        judge(pl.lit(last_read, pl.Date), pl.lit(newest, pl.Date), first, not objection)
    ).item()

    readers = ", ".join(f"{source} on {day}" for source, day in last_reads.items() if day >= first)
    since = min((copy.since for copy in copies), default=None)
    return verdict, {
        "not_on_disk": f"Not cold: it has no copy on disk on {window[-1]}.",
        "read": f"Not cold: it has been read since {first}, last by {readers}.",
        "recent": f"Not cold: no read is known in {span}, but its newest bytes on disk arrived only on {newest}.",
        "unwatched": f"Cannot be called cold: no read is known in {span}, but one may have gone unseen by {objection}.",
        "cold": f"Cold: on disk since {since}, and no stream or job read it in {span}.",
    }[verdict]


def _newest_day(settings: Settings) -> date:
    """The day to judge by.

    The pipelines finish a day at different times. One that is more than a fortnight behind is not waited for.
    """
    newest = {pipeline: next(published_days(settings, pipeline), None) for pipeline in PIPELINES}
    if not (replicas := newest[PHEDEX]):
        raise NotReadyError(f"{PHEDEX.output(settings)} has no replica summary: run `cmspop phedex`, or check --root")
    days = [day for day in newest.values() if day]
    slowest = min(day for day in days if replicas - day <= UNBROKEN_DAYS * ONE_DAY)
    return next((day for day in published_days(settings, PHEDEX) if day <= slowest), replicas)
