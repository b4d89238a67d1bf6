"""Where every record of a stream went."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from cmspop.errors import DataError

UNREADABLE_SHARE = 0.01


class Counts(msgspec.Struct):
    records: int
    counted: int
    not_a_read: int
    duplicate: int
    uncatalogued: int
    unreadable: int
    not_a_read_by_reason: dict[str, int]
    uncatalogued_by_area: dict[str, int]
    counted_with: dict[str, int] = {}  # For each field that a record may lack, the counted ones that have it.


def account(
    stream: str, folder: str, tally: Iterable[tuple[str, str | None, int]], counted_with: dict[str, int]
) -> Counts:
    """Add up `(outcome, note, records)` rows, and fail a stream whose numbers cannot be trusted."""
    totals: Counter[str] = Counter()
    notes: dict[str, Counter[str]] = {"not_a_read": Counter(), "uncatalogued": Counter(), "unreadable": Counter()}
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
    if counts.unreadable > UNREADABLE_SHARE * counts.records:
        [(example, number)] = notes["unreadable"].most_common(1)
        raise DataError(
            f"{stream}: {counts.unreadable:,} of {counts.records:,} records are unreadable, more than "
            f"{UNREADABLE_SHARE:.0%}; {number:,} of them {example}",
            folder,
        )
    if not counts.counted:
        outcomes = [f"{n:,} not a read ({reason})" for reason, n in counts.not_a_read_by_reason.items()]
        outcomes += [f"{counts.uncatalogued:,} not in the DBS dump"] if counts.uncatalogued else []
        raise DataError(
            f"{stream}: nothing was counted in {folder}: {', '.join(outcomes) or 'it holds no records'}", folder
        )
    return counts
