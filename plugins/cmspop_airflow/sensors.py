"""Sensors that hold no worker slot between looks, and say what they wait for."""

from collections.abc import Callable
from datetime import date
from typing import Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowSensorTimeout

from cmspop.archive.finder import Finder
from cmspop.daily.pipeline import Pipeline, is_stream
from cmspop.settings import Settings
from cmspop_airflow.daily import run_day


class DaySensor(BaseSensorOperator):
    """Waits until `missing(day)`, which says in words what the day lacks, is empty."""

    def __init__(self, *, settings: Settings, missing: Callable[[date], str], **kwargs: Any) -> None:
        super().__init__(
            mode="reschedule",
            poke_interval=settings.airflow.poke_seconds,
            timeout=settings.airflow.wait_hours * 3600,
            **kwargs,
        )
        self._missing = missing
        self._last_reason = ""

    def poke(self, context: Context) -> bool:
        self._last_reason = self._missing(run_day(context))
        if self._last_reason:
            self.log.info("Waiting for %s", self._last_reason)
        return not self._last_reason

    def execute(self, context: Context) -> Any:
        try:
            return super().execute(context)
        except AirflowSensorTimeout:
            hours = self.timeout / 3600
            raise AirflowSensorTimeout(f"Gave up after {hours:g} hours of waiting for {self._last_reason}") from None


def wait_for_stream(settings: Settings, pipeline: Pipeline, stream: str) -> DaySensor:
    """It passes at once on a day that does not need the stream."""
    return _wait_for(f"wait_for_{stream}", settings, pipeline, lambda need: need == stream)


def wait_for_catalogues(settings: Settings, pipeline: Pipeline) -> DaySensor:
    return _wait_for("wait_for_catalogues", settings, pipeline, lambda need: not is_stream(need))


def _wait_for(task_id: str, settings: Settings, pipeline: Pipeline, concerns: Callable[[str], bool]) -> DaySensor:
    def missing(day: date) -> str:
        needs = list(filter(concerns, pipeline.needs(settings, day)))
        return "; ".join(Finder(settings).survey(needs, day)[1].values())

    return DaySensor(task_id=task_id, settings=settings, missing=missing)
