"""The published days of one installation."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import date
from typing import Any, TypeVar

from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.daily.status import DayStatus, day_statuses
from cmspop.history.cache import Cache
from cmspop.history.months import Damage, Measure, Month, read_months
from cmspop.settings import Settings

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")


class History:
    """It looks at each day once, so make a new one for each question."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.cache = settings, Cache(settings)
        self._days: dict[tuple[Pipeline, date], PublishedDay] = {}
        self._statuses: dict[Pipeline, dict[date, DayStatus]] = {}
        self._results: dict[Hashable, Any] = {}

    def day(self, pipeline: Pipeline, day: date) -> PublishedDay:
        if (pipeline, day) not in self._days:
            self._days[pipeline, day] = PublishedDay.of(self.settings, pipeline, day)
        return self._days[pipeline, day]

    def statuses(self, pipeline: Pipeline, days: Sequence[date]) -> list[DayStatus]:
        """Of those days that are due, whether or not they were sent."""
        known = self._statuses.setdefault(pipeline, {})
        if new := [day for day in days if day not in known]:
            found = day_statuses(self.settings, pipeline, new, sending=False, look_up=self.day)
            known |= {status.day: status for status in found}
        return [known[day] for day in days if day in known]

    def once(self, read: Callable[["History", K], T], key: K) -> T:
        """For what several windows of one question share."""
        if (read, key) not in self._results:
            self._results[read, key] = read(self, key)
        found: T = self._results[read, key]
        return found

    def months(self, measure: Measure, days: Iterable[date], damage: Damage | None = None) -> Iterator[Month]:
        """A damaged day is an error, unless there is a `damage` to note it in."""
        published = {day: self.day(measure.pipeline, day) for day in days}
        return read_months(self.cache, measure, measure.pipeline.output(self.settings), published, damage)
