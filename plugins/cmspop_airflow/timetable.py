"""A daily schedule with a first day that binds the scheduler alone."""

from datetime import date
from typing import Any

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction
from airflow.timetables.interval import CronDataIntervalTimetable

# At midnight, or backfills lose their last day. The logical date is then the day of the data.
MIDNIGHT = "0 0 * * *"


class DailyFrom(CronDataIntervalTimetable):
    """The DAG's `start_date` will not do: a manual run before it gets no tasks, and succeeds having done nothing."""

    def __init__(self, first_day: date) -> None:
        super().__init__(MIDNIGHT, "UTC")
        self._first = pendulum.datetime(first_day.year, first_day.month, first_day.day)

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> "DailyFrom":
        return cls(date.fromisoformat(data["first_day"]))

    def serialize(self) -> dict[str, Any]:
        return {"first_day": self._first.to_date_string()}

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        if restriction.latest is None:  # A backfill names its last day, and may start where it likes.
            restriction = restriction._replace(earliest=self._first)
        return super().next_dagrun_info(
            last_automated_data_interval=last_automated_data_interval, restriction=restriction
        )
