"""One dataset: who read it and when, where it lies, and why it is or is not cold. No Spark, and no plotting."""

from collections import Counter
from datetime import date
from typing import Literal

import msgspec
import polars as pl

from cmspop.errors import CmspopError
from cmspop.history.copies import last_on_disk, snapshot_day
from cmspop.history.store import History
from cmspop.reports.cold import global_copies
from cmspop.reports.coverage import history_days
from cmspop.reports.layout import SOURCE_TITLES, UNITS, Coverage, QuietSite
from cmspop.reports.verdicts import UNSEEN, judge_copies
from cmspop.reports.watch import Watch, choose_window, quiet_note, watch_over
from cmspop.settings import Settings
from cmspop.sources.names import plain_dataset

LONGEST_TEXT = 1000
Verdict = Literal["cold", "read", "recent", "not_on_disk", "unwatched"]


class UnknownDatasetError(CmspopError):
    """The dataset is not known to have been on disk or to have been read."""


class Reads(msgspec.Struct, kw_only=True):
    """What one source saw. Its days add up; different sources do not."""

    source: str  # A key of `layout.UNITS`.
    title: str = ""
    unit: str
    last_read: date | None
    by_day: dict[date, int]  # Only days with a read, oldest first. A job may read 0 events.
    by_month: dict[str, int]  # The same, by YYYY-MM.
    recorded_days: list[date] = []  # Those on which the source has records of any dataset. No other was watched.
    records_from: date | None = None
    records_until: date | None = None


class Copy(msgspec.Struct, kw_only=True):
    site: str  # The node's name.
    bytes: int
    since: date | None
    newest: date | None  # When the last of its bytes arrived.
    complete: bool | None = None  # False: a fragment. None: not known.
    verdict: Verdict = "unwatched"
    reason: str | None = None  # Why it is unwatched.


class Explanation(msgspec.Struct, kw_only=True):
    dataset: str
    day: date  # The day of the copies, and the last of the window.
    first_day: date  # Of the window.
    verdict: Verdict  # "cold" if any copy is.
    reason: str  # The verdict and its grounds, as a sentence or two.
    reads: list[Reads]  # Each source that is in use or has records.
    copies: list[Copy]  # Largest first.
    last_on_disk: date | None = None  # For a dataset with no copy on `day`.
    snapshot_day: date | None  # Of the replica catalogue behind `copies` and `on_tape`. None: not known.
    on_tape: bool | None  # Whether tape holds a complete copy. None: not known.
    coverage: list[Coverage]
    quiet_sites: list[QuietSite] = []  # Only those that hold a copy.
    notes: list[str] = []


class Match(msgspec.Struct, kw_only=True):
    dataset: str
    bytes: int  # Of all its copies on disk.
    sites: int  # Those that hold more than a fragment.
    last_on_disk: date


class Matches(msgspec.Struct, kw_only=True):
    day: date
    total: int
    datasets: list[Match]  # An exact match first, then the largest.


def explain(settings: Settings, dataset: str, day: date | None = None, days: int | None = None) -> Explanation:
    """Judge `dataset` as `cmspop cold` would over the `days` that end on `day`, and with its defaults.

    Raises `UnknownDatasetError`, or another `CmspopError` or an `OSError` when the replica day is absent or damaged.
    """
    dataset, history, window = _as_name(dataset), History(settings), choose_window(settings, day, days)
    on_disk = global_copies(history, window[-1]).filter(dataset=dataset)
    watch = watch_over(history, window)
    seen, last_seen = watch.signs.of_dataset(dataset), None
    if on_disk.is_empty():
        past = last_on_disk(history, history_days(settings, window), pl.col("dataset") == dataset)
        if not (last_seen := next(iter(past["last_on_disk"]), None)) and not seen:
            raise UnknownDatasetError(f"{dataset!r} is not on disk on {window[-1]}, and no copy or read of it is known")

    rows = judge_copies(on_disk, watch).with_columns(site="node").sort("bytes", "site", descending=[True, False])
    copies = msgspec.convert(rows.to_dicts(), list[Copy])
    shown = {*watch.signs.recorded, *(source.source for source in watch.coverage)}
    reads = [_as_reads(source, seen.get(source, {}), watch) for source in UNITS if source in shown]
    verdict, reason = _judge(reads, copies, watch, last_seen)
    own_sites = {site.upper() for site in on_disk["site"]}
    elsewhere = [each for each in watch.quiet_sites if each.site.upper() not in own_sites]
    unrelated_notes = set(map(quiet_note, elsewhere))
    return Explanation(
        dataset=dataset,
        day=window[-1],
        first_day=window[0],
        verdict=verdict,
        reason=reason,
        reads=reads,
        copies=copies,
        last_on_disk=last_seen,
        snapshot_day=snapshot_day(history, window[-1]),
        on_tape=rows["on_tape"][0] if copies else None,
        coverage=watch.coverage,
        quiet_sites=[each for each in watch.quiet_sites if each not in elsewhere],
        notes=[note for note in watch.notes if note not in unrelated_notes],
    )


def search_datasets(settings: Settings, text: str, limit: int = 50) -> Matches:
    """The datasets that are or were on disk, and whose names hold every word of `text`, in any case.

    `*` is a wildcard. Raises as `explain` does when there is no replica summary.
    """
    text, history, window = _as_name(text), History(settings), choose_window(settings)
    patterns = ["(?i)" + ".*".join(map(pl.escape_regex, word.split("*"))) for word in text.split()]
    is_match = pl.all_horizontal(pl.lit(True), *map(pl.col("dataset").str.contains, patterns))
    present = (
        global_copies(history, window[-1])
        .filter(is_match)
        .group_by("dataset")
        .agg(pl.sum("bytes"), sites=pl.col("complete").fill_null(True).sum(), last_on_disk=pl.lit(window[-1]))
    )
    gone = last_on_disk(history, history_days(settings, window), is_match).join(present, "dataset", how="anti")
    found = pl.concat([present, gone], how="diagonal").with_columns(pl.col("bytes", "sites").fill_null(0))
    is_exact = pl.col("dataset").str.to_lowercase() == text.lower()
    best = found.sort(is_exact, "bytes", "dataset", descending=[True, True, False]).head(limit)
    return Matches(day=window[-1], total=len(found), datasets=msgspec.convert(best.to_dicts(), list[Match]))


def _as_name(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise UnknownDatasetError(f"no dataset has a name of more than {LONGEST_TEXT:,} characters")
    return plain_dataset(text).encode(errors="replace").decode()


def _as_reads(source: str, by_day: dict[date, int], watch: Watch) -> Reads:
    by_month: Counter[str] = Counter()
    for day, amount in by_day.items():
        by_month[f"{day:%Y-%m}"] += amount
    recorded = watch.signs.recorded.get(source, [])
    return Reads(
        source=source,
        title=SOURCE_TITLES[source],
        unit=UNITS[source],
        last_read=max(by_day, default=None),
        by_day=by_day,
        by_month=dict(by_month),
        recorded_days=recorded,
        records_from=min(recorded, default=None),
        records_until=max(recorded, default=None),
    )


def _judge(reads: list[Reads], copies: list[Copy], watch: Watch, last_seen: date | None) -> tuple[Verdict, str]:
    first, last = watch.window[0], watch.window[-1]
    unused = f"no sign of use is known in the {len(watch.window)}-day window from {first} to {last}"
    verdicts = {copy.verdict for copy in copies}
    if not copies:
        left = f" It was last seen there on {last_seen}." if last_seen else ""
        return "not_on_disk", f"Not cold: it has no copy on disk on {last}.{left}"
    if "read" in verdicts:
        recent = [f"{each.title} on {each.last_read}" for each in reads if each.last_read and each.last_read >= first]
        return "read", f"Not cold: it has been in use since {first}, last seen by {', '.join(recent)}."
    if cold := [copy.site for copy in copies if copy.verdict == "cold"]:
        return "cold", f"Cold{'' if len(cold) == len(copies) else ' at ' + ', '.join(cold)}: {unused}."
    if reasons := list(dict.fromkeys(copy.reason for copy in copies if copy.reason)):
        objections = watch.objections if UNSEEN in reasons else []
        return "unwatched", "\n".join([f"Cannot be called cold: {unused}, but {', and '.join(reasons)}.", *objections])
    newest = max(copy.newest or last for copy in copies)
    return "recent", f"Not cold: {unused}, but its newest bytes on disk arrived only on {newest}."
