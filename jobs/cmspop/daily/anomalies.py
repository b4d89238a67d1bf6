"""Signs that a stream was not itself on a day, although that day could be counted."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from cmspop.daily.accounting import Counts, ReplicaCounts, describe_use
from cmspop.daily.summary import Summary

RECENT_DAYS = 28
FEWEST_RECENT_DAYS = 3
THIN_SHARE = 0.25
UNCATALOGUED_JUMP = 0.2
REPLICA_JUMP = 0.02  # Of all the catalogue's bytes. One lost part of its 40 is more.
FEWEST_RECORDS = 100  # Fewer may all lack a field by chance.


class Anomaly(msgspec.Struct, frozen=True):
    stream: str
    kind: Literal["thin", "uncatalogued", "lacking", "jump"]
    message: str


def find_anomalies(summary: Summary, recent: list[Summary]) -> list[Anomaly]:
    of_streams = [
        anomaly
        for stream, counts in summary.streams.items()
        for anomaly in _anomalies(stream, counts, [day.streams[stream] for day in recent if stream in day.streams])
    ]
    return [*of_streams, *_jumps(summary.replicas, [day for day in recent if day.replicas])]


def usual(numbers: list[int]) -> float:
    """The upper quartile and not the median, so that an outage is slow to look normal. 0 for too few days."""
    return statistics.quantiles(numbers, n=4, method="inclusive")[2] if len(numbers) >= FEWEST_RECENT_DAYS else 0


def counted_with(counts: Counts, fields: Sequence[str]) -> int:
    """The counted records, less those that lack the rarest of these fields, where the stream has such fields."""
    if counts.counted < FEWEST_RECORDS:
        return counts.counted
    return min(counts.counted_with.get(field, counts.counted) for field in fields)


def _anomalies(stream: str, counts: Counts, history: list[Counts]) -> Iterator[Anomaly]:
    if counts.counted < THIN_SHARE * (normal := usual([day.counted for day in history])):
        yield Anomaly(stream, "thin", f"{stream} is thin: {counts.counted:,} counted, usually {normal:,.0f}")
    elif counts.counted >= FEWEST_RECORDS:
        yield from _lacking(stream, counts, history)
    if len(history) >= FEWEST_RECENT_DAYS:
        share, usual_share = _uncatalogued_share(counts), statistics.median(map(_uncatalogued_share, history))
        if share > usual_share + UNCATALOGUED_JUMP:
            yield Anomaly(stream, "uncatalogued", f"{stream}: {share:.0%} uncatalogued, usually {usual_share:.0%}")


def _jumps(replicas: ReplicaCounts, history: list[Summary]) -> Iterator[Anomaly]:
    """Against the nearest days only, because the catalogue grows and shrinks steadily."""
    nearest = sorted(history, key=lambda summary: summary.day)[-FEWEST_RECENT_DAYS:]
    if not replicas or len(nearest) < FEWEST_RECENT_DAYS:
        return
    before = {use: statistics.median(day.replicas[use].bytes for day in nearest) for use in replicas}
    for use, amount in replicas.items():
        loss = before[use] - amount.bytes if use == "used" else amount.bytes - before[use]
        if loss > REPLICA_JUMP * sum(before.values()):
            found = f"{amount.bytes / 1e12:,.1f} TB are {describe_use(use)}"
            yield Anomaly("replicas", "jump", f"replicas: {found}, lately {before[use] / 1e12:,.1f} TB")


def _lacking(stream: str, counts: Counts, history: list[Counts]) -> Iterator[Anomaly]:
    """Any one record may lack these fields, so a producer that renames one fails nothing."""
    for field, records in counts.counted_with.items():
        found = f"{stream}: {records:,} of {counts.counted:,} counted records give their {field}"
        if records < THIN_SHARE * (normal := usual([day.counted_with.get(field, 0) for day in history])):
            yield Anomaly(stream, "lacking", f"{found}, usually {normal:,.0f}")
        elif not records and field != "pileup":  # A day may well have no job that mixes in pile-up.
            yield Anomaly(stream, "lacking", found)
    for field, records in counts.records_with.items():
        normal = usual([day.records_with[field] for day in history if field in day.records_with])
        if records < THIN_SHARE * normal:
            found = f"{stream}: {records:,} of {counts.records:,} records give {field}"
            yield Anomaly(stream, "lacking", f"{found}, usually {normal:,.0f}")


def _uncatalogued_share(counts: Counts) -> float:
    return counts.uncatalogued / (counts.counted + counts.uncatalogued)
