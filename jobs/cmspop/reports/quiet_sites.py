"""Sites that have stopped reporting to a stream. The stream as a whole may well look normal."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from cmspop.daily.anomalies import THIN_SHARE
from cmspop.history.months import Damage
from cmspop.history.signs import SITE_ACCESSES
from cmspop.history.store import History
from cmspop.sources.streams import ACCESS_STREAMS
from cmspop.sources.values import UNKNOWN, site_of_node

QUIET_SHARE = 0.01  # One site's load swings far more than a stream's.
FEWEST_USUAL = 10  # With fewer records on a usual day, a day with none may be chance.


def busiest_usual(numbers: Sequence[int]) -> float:
    """The median day of the busiest week, so that silence never comes to look normal."""
    weeks = (sorted(numbers[start : start + 7]) for start in range(0, max(1, len(numbers) - 4), 3))
    return max((week[len(week) // 2] for week in weeks if week), default=0)


@dataclass(frozen=True)
class SiteActivity:
    """One stream's accesses by site and day."""

    accesses: dict[str, dict[date, int]]
    usual: dict[str, float]  # Of the sites that are busy enough to be missed.
    usual_unnamed: float  # Of the records that name no site.

    def quiet_days(self, site: str, days: Sequence[date]) -> list[date]:
        by_day, least = self.accesses[site], QUIET_SHARE * self.usual[site]
        # Records that have only lost their site still show the reads.
        return [day for day in days if by_day.get(day, 0) < least and self._unnamed(day) < self.usual[site] / 2]

    def explains_thin(self, day: date) -> bool:
        """Whether the stream is thin only because some sites are quiet: at least half report as usual."""
        others = [site for site in self.usual if not self.quiet_days(site, [day])]
        counted = sum(self.accesses[site].get(day, 0) for site in others)
        are_enough = len(self.usual) / 2 <= len(others) < len(self.usual)
        return are_enough and counted >= THIN_SHARE * sum(self.usual[site] for site in others)

    def _unnamed(self, day: date) -> float:
        return self.accesses.get(UNKNOWN, {}).get(day, 0) - self.usual_unnamed


def site_activity(history: History, days: Sequence[date], damage: Damage) -> dict[str, SiteActivity]:
    """By stream, for the streams whose records name a site."""
    accesses: dict[str, dict[str, dict[date, int]]] = {name: {} for name in ACCESS_STREAMS}
    recorded: dict[str, list[date]] = {name: [] for name in ACCESS_STREAMS}
    months, key = list(history.months(SITE_ACCESSES, days, damage)), ["source", site_of_node(pl.col("site"))]
    sums = pl.collect_all([month.rows.group_by(key).agg(month.amounts.sum()) for month in months])
    for month, rows in zip(months, sums, strict=True):
        for stream, site, *amounts in rows.rows():
            accesses.get(stream, {}).setdefault(site, {}).update(zip(month.days, amounts, strict=True))
        for stream, own in recorded.items():
            own += [day for day in month.days if stream in month.sources[day]]

    def activity(stream: str) -> SiteActivity:
        by_site = {site: [by_day.get(day, 0) for day in recorded[stream]] for site, by_day in accesses[stream].items()}
        unnamed = sorted(by_site.pop(UNKNOWN, [])) or [0]
        usuals = {site: normal for site, counts in by_site.items() if (normal := busiest_usual(counts)) >= FEWEST_USUAL}
        return SiteActivity(accesses[stream], usuals, unnamed[len(unnamed) // 10])

    return {name: activity(name) for name, stream in ACCESS_STREAMS.items() if stream.reports_site}
