"""The datasets on disk that nobody read while everybody was watching. It proposes, and never deletes."""

from collections.abc import Mapping
from datetime import date

import msgspec
import numpy as np
import polars as pl

from cmspop.days import days_ending
from cmspop.reports.copies import OtherInstanceError, copies_on, snapshot_day
from cmspop.reports.coverage import find_objection, measure_coverage
from cmspop.reports.history import reads_of
from cmspop.reports.layout import COLD, COLD_CSV, TAPE_WORDS, ColdDataset, ColdSummary
from cmspop.reports.saving import as_csv, publish_report
from cmspop.reports.verdicts import days_to_search, judge
from cmspop.settings import Settings

LARGEST = 100


def find_cold(settings: Settings, day: date, days: int | None = None) -> tuple[ColdSummary, Mapping[str, bytes]]:
    """The summary and the files. Where coverage falls short there is no file, and `refusal` says why."""
    window = days_ending(day, days or settings.reports.cold_days)
    try:
        copies = copies_on(settings, day)
    except OtherInstanceError as error:
        refusal = f"no cold list for {window[0]} to {day}, since {error}"
        return ColdSummary(day=day, first_day=window[0], coverage=[], refusal=refusal), {}
    summary = ColdSummary(day=day, first_day=window[0], coverage=measure_coverage(settings, window))
    if objection := find_objection(settings, summary.coverage, window):
        summary.refusal = f"no cold list for {window[0]} to {day}, since reads may have gone unseen by {objection}"
        return summary, {}

    on_disk = copies.group_by("dataset").agg(
        pl.sum("bytes"), pl.first("on_tape"), sites="site", on_disk_since=pl.min("since"), newest_copy=pl.max("newest")
    )
    searched = days_to_search(settings, window)
    last_read, summary.history_from = _last_reads(settings, on_disk["dataset"], searched)
    judged = on_disk.with_columns(last_read=last_read).with_columns(
        verdict=judge(pl.col("last_read"), pl.col("newest_copy"), window[0], is_watched=True)
    )
    cold = judged.filter(verdict="cold").sort("bytes", "dataset", descending=[True, False])

    summary.snapshot_day, summary.reads_until = snapshot_day(settings, day), searched[-1]
    summary.datasets, summary.recent_arrivals = len(cold), len(judged.filter(verdict="recent"))
    summary.bytes, summary.disk_bytes = int(cold["bytes"].sum()), int(on_disk["bytes"].sum())
    summary.bytes_on_tape = int(cold.filter("on_tape")["bytes"].sum())
    summary.largest = msgspec.convert(cold.head(LARGEST).to_dicts(), list[ColdDataset])
    return summary, {COLD_CSV: as_csv(_as_list(cold, summary))}


def publish_cold(settings: Settings, day: date) -> ColdSummary:
    """A refusal is published too, so that nobody takes an older list for the current one."""
    summary, files = find_cold(settings, day)
    publish_report(settings, day, COLD, summary, files)
    return summary


def _last_reads(settings: Settings, datasets: pl.Series, days: list[date]) -> tuple[pl.Series, date | None]:
    """A read counts on any day, watched or not."""
    last, history_from = np.full(len(datasets), "NaT", "datetime64[D]"), None
    for reads in reads_of(settings, datasets, days):
        last[reads.read] = np.datetime64(reads.day)
        history_from = history_from or reads.day
    return pl.Series(last), history_from


def _as_list(cold: pl.DataFrame, summary: ColdSummary) -> pl.DataFrame:
    """Every row states the window and its coverage, because rows get copied out of lists."""
    return cold.select(
        "dataset",
        "bytes",
        pl.col("sites").list.join(" "),
        "last_read",
        pl.col("on_tape").replace_strict(TAPE_WORDS),
        "on_disk_since",
        "newest_copy",
        window=pl.lit(f"{summary.first_day} to {summary.day}"),
        coverage=pl.lit("; ".join(f"{each.source} {each.watched}/{each.days}" for each in summary.coverage)),
        snapshot=pl.lit(summary.snapshot_day, pl.Date),
    )
