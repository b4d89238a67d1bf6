"""The numbers behind a chart of one bar a day. Each stream has its own, because streams do not add up."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from cmspop.days import days_between
from cmspop.reports.explain import Explanation, Reads


@dataclass(frozen=True)
class Chart:
    days: Sequence[date]
    values: Mapping[date, float]  # A day that is absent here was not counted, which is not the same as zero.

    @property
    def top(self) -> float:
        """The first round number that no bar exceeds, and whose half is whole."""
        highest = max([2, *self.values.values()])
        power = 10 ** math.floor(math.log10(highest))
        return float(next(top for top in range(power, 11 * power, power) if top >= highest and top % 2 == 0))


def reads_chart(explanation: Explanation, reads: Reads) -> Chart:
    """A day with no read is a zero only if the source was watching."""
    days = days_between(explanation.first_day, explanation.day)
    watcher = "condor" if reads.source == "pileup" else reads.source
    watched: set[date] = set()
    for coverage in explanation.coverage:
        if coverage.source == watcher:
            watched = set(days[: coverage.days]).difference(*coverage.gaps.values())
    return Chart(days, {day: reads.by_day.get(day, 0) for day in days if day in watched or day in reads.by_day})
