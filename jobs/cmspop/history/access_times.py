"""How many copies have a new access time in each day's dump of Rucio. It falls to 0 if Rucio stops recording them."""

from collections.abc import Sequence
from datetime import date, timedelta

import polars as pl

from cmspop.daily.published import PublishedDay
from cmspop.history.months import Damage, Measure, day_by_day
from cmspop.history.reading import has_file, read_side_file
from cmspop.history.store import History
from cmspop.phedex.layout import COPIES
from cmspop.phedex.pipeline import PHEDEX

_NEW_FOR = timedelta(2)  # A dump is taken early in its day, and Rucio records an access with some delay.


def _count_new(day: PublishedDay) -> pl.DataFrame:
    """No row for a day that stores no access times."""
    counts = []
    if has_file(day, COPIES) and (summary := day.summary()):
        dump = summary.inputs.get("replicas")
        since = ((dump and dump.taken) or summary.day) - _NEW_FOR
        counts.append(("accessed", (read_side_file(day, COPIES, ["accessed"])["accessed"] >= since).sum()))
    return pl.DataFrame(counts, {"source": pl.String, "amount": pl.Int64}, orient="row")


NEW_ACCESS_TIMES = Measure(
    name="new_access_times", pipeline=PHEDEX, keys={"source": pl.String}, fill=day_by_day(_count_new)
)


def new_access_times(history: History, days: Sequence[date], damage: Damage) -> dict[date, int]:
    """Oldest first, for the days whose replica summary can tell."""
    months = list(history.months(NEW_ACCESS_TIMES, days, damage))
    sums = pl.collect_all([month.rows.select(month.amounts.sum()) for month in months])
    return {
        day: count
        for month, row in zip(months, sums, strict=True)
        for day, count in zip(month.days, row.row(0), strict=True)
    }
