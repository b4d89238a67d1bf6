"""The numbers behind the charts by day and the table by month. Streams are kept apart, because they do not add up."""

import math
from calendar import monthrange
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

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


class MonthCell(NamedTuple):
    amount: int
    recorded_days: int  # With none, the month was not watched, which is not the same as unread.
    is_partial: bool


def reads_chart(explanation: Explanation, reads: Reads) -> Chart:
    """A day with no read is a zero only if the source was watching."""
    days = days_between(explanation.first_day, explanation.day)
    watcher = "condor" if reads.source in ("pileup", "requests") else reads.source
    gaps = (days for each in explanation.coverage if each.source == watcher for days in each.gaps.values())
    watched = set(reads.recorded_days).difference(*gaps)
    return Chart(days, {day: reads.by_day.get(day, 0) for day in days if day in watched or day in reads.by_day})


def months_table(sources: Sequence[Reads]) -> dict[str, list[MonthCell]]:
    """A cell for each source in every month from the last record of any of them back to the first."""
    days = [day for reads in sources for day in reads.recorded_days]
    recorded = [Counter(day.replace(day=1) for day in reads.recorded_days) for reads in sources]
    months = {day.replace(day=1) for day in days_between(min(days), max(days))} if days else set()
    table = {}
    for month in sorted(months, reverse=True):
        name, length = f"{month:%Y-%m}", monthrange(month.year, month.month)[1]
        table[name] = [
            MonthCell(reads.by_month.get(name, 0), counts[month], 0 < counts[month] < length)
            for reads, counts in zip(sources, recorded, strict=True)
        ]
    return table
