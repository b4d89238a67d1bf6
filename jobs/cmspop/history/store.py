"""The published days of one installation."""

from collections.abc import Iterable, Iterator
from datetime import date

from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.history.cache import Cache
from cmspop.history.months import Damage, Measure, Month, read_months
from cmspop.settings import Settings


class History:
    """It lists each day once, so make a new one for each question."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.cache = settings, Cache(settings)
        self._days: dict[tuple[Pipeline, date], PublishedDay] = {}

    def day(self, pipeline: Pipeline, day: date) -> PublishedDay:
        if (pipeline, day) not in self._days:
            self._days[pipeline, day] = PublishedDay.of(self.settings, pipeline, day)
        return self._days[pipeline, day]

    def months(self, measure: Measure, days: Iterable[date], damage: Damage | None = None) -> Iterator[Month]:
        """A damaged day is an error, unless there is a `damage` to note it in."""
        published = {day: self.day(measure.pipeline, day) for day in days}
        return read_months(self.cache, measure, measure.pipeline.output(self.settings), published, damage)
