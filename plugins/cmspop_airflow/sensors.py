"""Sensors that hold no worker slot between looks, and say what they wait for."""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSensorTimeout, AirflowSkipException

from cmspop.archive.finder import Finder, Source
from cmspop.daily.pipeline import Pipeline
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


def wait_for_inputs(settings: Settings, pipeline: Pipeline) -> list[DaySensor]:
    """A sensor for each stream, and one for all catalogues. Each passes at once on a day that does not need it."""
    groups: dict[str, list[Source]] = {stream.name: [stream] for stream in pipeline.streams}
    if catalogues := [source for source in pipeline.sources if source not in pipeline.streams]:
        groups["catalogues"] = catalogues

    def missing(group: list[Source], day: date) -> str:
        if not pipeline.due_days(finder := Finder(settings), [day]):
            raise AirflowSkipException(f"The archive has no {pipeline.title} for {day}, and needs none")
        survey = finder.survey([each for each in pipeline.needs(settings, day) if each in group], day)
        if survey.is_hopeless:
            raise AirflowFailException(f"{day} can never run. {survey.reasons}")
        return survey.reasons

    return [
        DaySensor(task_id=f"wait_for_{name}", settings=settings, missing=partial(missing, group))
        for name, group in groups.items()
    ]
