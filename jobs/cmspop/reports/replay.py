"""Replaying the policy "remove what has been idle for N days", knowing on each day only what was known then.

Datasets are positions in arrays, and days are numbers.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cmspop.reports.simulate_layout import Outcome

Numbers = NDArray[np.int64]
NEVER = np.iinfo(np.int32).max


@dataclass(frozen=True)
class KnownOnDay:
    """Each array has a value for every dataset."""

    day: int
    last_sign: Numbers  # The day of its latest sign of use so far. Negative: none.
    bytes_on_disk: Numbers
    largest_copy: Numbers  # For a dataset that has left the disks, the last that it had.
    settled: Numbers  # The day on which its last bytes arrived. `NEVER` unless it is on disk and complete on tape.


class _Policy:
    def __init__(self, days: int, datasets: int) -> None:
        self.outcome, self.byte_days = Outcome(days=days), 0
        self._idle_from = np.full(datasets, NEVER)  # For a removed dataset, the first day of the window that did it.

    def step(self, known: KnownOnDay, may_remove: bool) -> None:
        # Rucio's access times come a day late, so a sign can be dated before the removal and still be news.
        recalled = known.last_sign >= self._idle_from
        self.outcome.recalls += int(recalled.sum())
        self.outcome.bytes_recalled += int(known.largest_copy[recalled].sum())
        self._idle_from[recalled] = NEVER
        if may_remove:
            first = known.day - self.outcome.days + 1
            removed = (self._idle_from == NEVER) & (known.last_sign < first) & (known.settled < first)
            self.outcome.removals += int(removed.sum())
            self._idle_from[removed] = first
        self.byte_days += int(known.bytes_on_disk[self._idle_from != NEVER].sum())


def replay(days: Iterable[KnownOnDay], datasets: int, blind_days: Mapping[int, Sequence[int]]) -> list[Outcome]:
    """`blind_days` has, for each N to replay, the days on which it may remove nothing."""
    policies, count = [_Policy(length, datasets) for length in blind_days], 0
    for known in days:
        count += 1
        for policy in policies:
            policy.step(known, known.day not in blind_days[policy.outcome.days])
    for policy in policies:
        policy.outcome.mean_bytes_saved = (2 * policy.byte_days + count) // (2 * count)
    return [policy.outcome for policy in policies]
