"""The copies on disk that nobody wanted while everybody was watching. It proposes, and never deletes."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import msgspec
import polars as pl

from cmspop.errors import CmspopError, DataError
from cmspop.history.copies import SCHEMA, TIER, copies_on, snapshot_day
from cmspop.history.owners import owners_on, tape_copies_on
from cmspop.history.store import History
from cmspop.phedex.pipeline import PHEDEX
from cmspop.reports.cold_totals import add_up
from cmspop.reports.coverage import other_instance
from cmspop.reports.layout import (
    COLD,
    LIST_FILES,
    TAPE_WORDS,
    TOTALS_CSV,
    USUAL_WINDOWS,
    ColdDataset,
    ColdSummary,
    SiteTotals,
    Totals,
)
from cmspop.reports.saving import as_csv, publish_report
from cmspop.reports.verdicts import judge_copies
from cmspop.reports.watch import choose_window, watch_over
from cmspop.settings import Settings

LARGEST = 100
_JUDGED = pl.Schema([*SCHEMA.items(), ("last_read", pl.Date), ("verdict", pl.String), ("reason", pl.String)])
_IS_FRAGMENT = pl.col("complete").eq_missing(False)
_BYTES = pl.col("bytes")
_TOTALS = {
    "datasets": pl.col("dataset").n_unique(),
    "bytes": _BYTES.sum(),
    "bytes_on_tape": (_BYTES * pl.col("on_tape")).sum(),
    "fragment_bytes": (_BYTES * _IS_FRAGMENT).sum(),
}


class UnknownSiteError(CmspopError):
    """No disk has this name, and an empty list would pass for a site with nothing cold."""


@dataclass(frozen=True)
class ColdList:
    """`copies` has a row for each chosen dataset and node. The three lists have one for each dataset, largest first."""

    history: History
    summary: ColdSummary
    copies: pl.DataFrame
    cold: pl.DataFrame
    recent: pl.DataFrame
    unwatched: pl.DataFrame

    @property
    def days(self) -> int:
        return (self.summary.day - self.summary.first_day).days + 1

    def as_csv(self, rows: pl.DataFrame) -> bytes:
        """Of any rows of the lists. Every row states the window and its coverage, because rows get copied out."""
        summary = self.summary
        table = rows.select(
            "dataset",
            "bytes",
            pl.col("sites").list.join(" ").replace("", None),
            "last_read",
            pl.col("on_tape").replace_strict(TAPE_WORDS, return_dtype=pl.String),
            "on_disk_since",
            "newest_copy",
            window=pl.lit(f"{summary.first_day} to {summary.day}"),
            coverage=pl.lit("; ".join(f"{each.source} {each.watched}/{each.days}" for each in summary.coverage)),
            snapshot=pl.lit(summary.snapshot_day, pl.Date),
            fragments=pl.col("fragments").list.join(" ").replace("", None),
            fragment_bytes="fragment_bytes",
            reason="reason",
        )
        return as_csv(table)

    def files(self) -> dict[str, bytes]:
        """A refusal has none."""
        lists = {} if self.summary.refusal else LIST_FILES
        return {name: self.as_csv(getattr(self, verdict)) for verdict, name in lists.items()}


def find_cold(
    settings: Settings,
    day: date | None = None,
    days: int | None = None,
    site: str | None = None,
    tiers: Sequence[str] = (),
) -> ColdList:
    """Judge the copies of `day`, by default the newest that can be judged, at a site or node or everywhere.

    Where it is not safe to call anything cold, `summary.refusal` says why, and the frames are empty.
    Raises `NotReadyError` if there is no replica summary, and `UnknownSiteError`.
    """
    return _judge(History(settings), choose_window(settings, day, days), site, tiers)


def _judge(history: History, window: list[date], site: str | None, tiers: Sequence[str]) -> ColdList:
    summary = ColdSummary(day=window[-1], first_day=window[0], coverage=[], site=site, tiers=list(tiers))
    try:
        copies = history.once(global_copies, summary.day)
    except DataError as error:
        return _refuse(history, summary, [f"{PHEDEX.title}: {error}."])
    summary.known_sites = copies["site"].unique().sort().to_list()
    summary.known_tiers = copies.select(TIER.unique().sort()).to_series().to_list()
    chosen, is_at_node = _choose(copies, summary)

    watch = watch_over(history, window)
    summary.coverage, summary.quiet_sites, summary.notes = watch.coverage, watch.quiet_sites, list(watch.notes)
    summary.notes += [
        f"Nothing on disk is of the tier {tier!r}." for tier in summary.tiers if tier not in summary.known_tiers
    ]
    summary.released_days, summary.snapshot_day = watch.released_days, snapshot_day(history, summary.day)
    if watch.objections:
        return _refuse(history, summary, watch.objections)
    if copies["catalogued"].has_nulls():
        summary.notes.append("This replica day does not say which datasets DBS lacks, so none is unwatched for that.")
    summary.reads_until = max(source.records_until or summary.day for source in watch.coverage)
    return _as_lists(history, summary, judge_copies(chosen, watch).filter(is_at_node))


def publish_cold(settings: Settings, day: date) -> ColdSummary:
    """A refusal is published too, so that nobody takes an older list for the current one."""
    found = find_cold(settings, day)
    publish_report(settings, day, COLD, found.summary, cold_files(found))
    return found.summary


def totals_of(found: ColdList) -> pl.DataFrame:
    """The columns of `cold_totals.add_up`, after `days`, the window's length."""
    history, day = found.history, found.summary.day
    owners, on_any_tape = None, pl.Series(dtype=pl.String)
    if not found.summary.refusal:
        owners, on_any_tape = history.once(owners_on, day), history.once(tape_copies_on, day)["dataset"]
    totals = add_up(found.copies.filter(verdict="cold"), owners, on_any_tape)
    return totals.insert_column(0, pl.lit(found.days, pl.Int64).alias("days"))


def totals_by_window(
    history: History, day: date, known: ColdList | None = None
) -> tuple[pl.DataFrame | None, list[str]]:
    """The totals of the usual windows, and the refusals of the others. `known` adds its window and its filters."""
    site, tiers = (known.summary.site, known.summary.tiers) if known else (None, [])
    totals, refusals = [], []
    for days in sorted({*USUAL_WINDOWS, *([known.days] if known else [])}):
        window = choose_window(history.settings, day, days)
        found = known if known and known.days == days else _judge(history, window, site, tiers)
        if found.summary.refusal:
            refusals.append(found.summary.refusal)
        else:
            totals.append(totals_of(found))
    return pl.concat(totals) if totals else None, refusals


def cold_files(found: ColdList) -> dict[str, bytes]:
    """A refusal has none."""
    totals = None if found.summary.refusal else totals_by_window(found.history, found.summary.day, found)[0]
    return found.files() | ({} if totals is None else {TOTALS_CSV: as_csv(totals)})


def global_copies(history: History, day: date) -> pl.DataFrame:
    published = history.day(PHEDEX, day)
    if cause := other_instance(published):
        raise DataError(f"{published.folder()} was {cause}: run `cmspop phedex --date {day} --inst global`")
    return copies_on(history, day)


def find_site(copies: pl.DataFrame, typed: str, day: date) -> tuple[str, str]:
    """The proper spelling of a site or node, and its site."""
    places = dict(copies.select("node", "site").unique().rows())
    places |= {site: site for site in places.values()}
    names, typed = {name.upper(): name for name in places}, typed.strip()
    if typed.upper() not in names:
        near = ", ".join(names[name] for name in difflib.get_close_matches(typed.upper()[:100], names, cutoff=0.5))
        advice = f"did you mean {near}?" if near else "`cmspop cold` lists the sites"
        raise UnknownSiteError(f"{typed[:100]!r} is no site or node with data on disk on {day}: {advice}")
    return names[typed.upper()], places[names[typed.upper()]]


def _choose(copies: pl.DataFrame, summary: ColdSummary) -> tuple[pl.DataFrame, pl.Expr]:
    """The copies to judge, and which of those to show. It puts the site's and the tiers' own spelling in `summary`."""
    is_at_node = pl.lit(True)
    if typed := (summary.site or "").strip():
        name, site = find_site(copies, typed, summary.day)
        summary.site = name
        copies, is_at_node = copies.filter(site=site), (pl.col("site") == name) | (pl.col("node") == name)
    elif summary.site:
        raise UnknownSiteError("the site's name is blank")
    if summary.tiers:
        known = {tier.upper(): tier for tier in summary.known_tiers}
        summary.tiers = [known.get(tier.upper(), tier) for tier in summary.tiers]
        copies = copies.filter(TIER.is_in(summary.tiers))
    return copies, is_at_node


def _refuse(history: History, summary: ColdSummary, objections: list[str]) -> ColdList:
    summary.refusal = "\n".join([f"There is no cold list for {summary.first_day} to {summary.day}.", *objections])
    return _as_lists(history, summary, _JUDGED.to_frame())


def _as_lists(history: History, summary: ColdSummary, copies: pl.DataFrame) -> ColdList:
    listed = copies.filter(pl.col("verdict") != "read")
    rows = (
        listed.sort("node")
        .group_by("verdict", "dataset")
        .agg(
            _BYTES.sum(),
            sites=pl.col("node").filter(~_IS_FRAGMENT),
            last_read=pl.first("last_read"),
            on_tape=pl.first("on_tape"),
            on_disk_since=pl.min("since"),
            newest_copy=pl.max("newest"),
            fragments=pl.col("node").filter(_IS_FRAGMENT),
            fragment_bytes=_TOTALS["fragment_bytes"],
            reason=pl.first("reason"),
        )
        .with_columns(tier=TIER)
        .sort("bytes", "dataset", descending=[True, False])
    )
    lists = {verdict: rows.filter(verdict=verdict).drop("verdict") for verdict in LIST_FILES}

    summary.totals = {verdict: Totals() for verdict in LIST_FILES}
    for verdict, *totals in listed.group_by("verdict").agg(**_TOTALS).rows():
        summary.totals[verdict] = Totals(*totals)
    sites = {site: SiteTotals(site, size) for site, size in copies.group_by("site").agg(_BYTES.sum()).rows()}
    for site, verdict, *totals in listed.group_by("site", "verdict").agg(**_TOTALS).rows():
        setattr(sites[site], verdict, Totals(*totals))
    summary.by_site = sorted(sites.values(), key=lambda each: (-each.cold.bytes, each.site))

    cold = summary.totals["cold"]
    summary.datasets, summary.bytes, summary.bytes_on_tape = cold.datasets, cold.bytes, cold.bytes_on_tape
    summary.disk_bytes, summary.recent_arrivals = int(copies["bytes"].sum()), summary.totals["recent"].datasets
    summary.largest = msgspec.convert(lists["cold"].head(LARGEST).to_dicts(), list[ColdDataset])
    return ColdList(history, summary, copies, **lists)
