"""Where every record of a stream, and every row of a replica catalogue, went."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from cmspop.errors import DataError
from cmspop.sources.replica_use import ReplicaUse


class Amount(msgspec.Struct, frozen=True):
    rows: int = 0
    bytes: int = 0


ReplicaCounts = dict[ReplicaUse, Amount]


class Counts(msgspec.Struct, omit_defaults=True):
    records: int
    counted: int
    not_a_read: int
    duplicate: int
    uncatalogued: int
    unreadable: int
    not_a_read_by_reason: dict[str, int]
    uncatalogued_by_area: dict[str, int]
    counted_with: dict[str, int] = {}  # For each field that a record may lack, the counted ones that have it.
    records_with: dict[str, int] = {}  # For each field that gives a sign of use, all records that have it.


def describe_use(use: ReplicaUse) -> str:
    return use.replace("_", " ").replace("dbs", "DBS")


def describe_replicas(counts: ReplicaCounts) -> str:
    parts = (f"{each.rows:,} {describe_use(use)} ({each.bytes / 1e12:,.1f} TB)" for use, each in counts.items())
    return f"replicas: {sum(each.rows for each in counts.values()):,} rows = {' + '.join(parts)}"


def account(
    stream: str, folder: str, tally: Iterable[tuple[str, str | None, int]], counted_with: dict[str, int]
) -> Counts:
    """Add up `(outcome, note, records)` rows, and fail a stream of which nothing was counted."""
    totals: Counter[str] = Counter()
    notes: dict[str, Counter[str]] = {"not_a_read": Counter(), "uncatalogued": Counter()}
    for outcome, note, records in tally:
        totals[outcome] += records
        if outcome in notes:
            notes[outcome][note or "other"] += records
    counts = Counts(
        records=totals.total(),
        counted=totals["counted"],
        not_a_read=totals["not_a_read"],
        duplicate=totals["duplicate"],
        uncatalogued=totals["uncatalogued"],
        unreadable=totals["unreadable"],
        not_a_read_by_reason=dict(sorted(notes["not_a_read"].items())),
        uncatalogued_by_area=dict(sorted(notes["uncatalogued"].items())),
        counted_with=counted_with,
    )
    if not counts.counted:
        outcomes = [f"{n:,} not a read ({reason})" for reason, n in counts.not_a_read_by_reason.items()]
        outcomes += [f"{counts.uncatalogued:,} not in the DBS dump"] if counts.uncatalogued else []
        raise DataError(
            f"{stream}: nothing was counted in {folder}: {', '.join(outcomes) or 'it holds no records'}", folder
        )
    return counts
