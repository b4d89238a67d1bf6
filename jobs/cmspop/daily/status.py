"""The state of each day of a daily pipeline, worked out from the files alone: no Spark and no Airflow."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from typing import Literal

import msgspec

from cmspop.archive.finder import Finder
from cmspop.daily.accounting import Counts, ReplicaCounts
from cmspop.daily.anomalies import RECENT_DAYS, Anomaly, find_anomalies
from cmspop.daily.deliveries import last_delivery, sending_state
from cmspop.daily.depositing import awaits_deposit
from cmspop.daily.failures import read_failures
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.daily.summary import Summary
from cmspop.days import ONE_DAY, days_between
from cmspop.errors import CmspopError, describe_error
from cmspop.settings import Settings
from cmspop.settings.credentials import read_destination

State = Literal["waiting", "unrunnable", "ready", "failed", "stale", "partial", "unsent", "changed", "done"]
LookUp = Callable[[Pipeline, date], PublishedDay]


class DayStatus(msgspec.Struct, kw_only=True):
    pipeline: str
    day: date
    state: State
    folder: str
    reason: str = ""
    by_cmsspark: bool = False
    inst: str | None = None  # The DBS instance of its output.
    rows: int | None = None
    counts: dict[str, Counts] = {}
    replicas: ReplicaCounts = {}
    flags: list[Anomaly] = []
    missing: dict[str, str] = {}  # For a day that is to be run: each input that is not ready, and why.
    changed_inputs: list[str] = []  # What makes the day stale.
    failure: str | None = None  # Why the day failed, as long as a new run would fail the same way.
    awaits_deposit: bool = False  # This alone makes the day unsent.

    def add_reason(self, *reasons: str | None) -> None:
        self.reason = "; ".join(filter(None, [self.reason, *reasons]))


def day_statuses(
    settings: Settings, pipeline: Pipeline, days: Sequence[date], sending: bool = True, look_up: LookUp | None = None
) -> list[DayStatus]:
    """Of those days that are due. Without `sending`, no day is unsent, and MONIT's credentials are not read.

    A caller that reads the days too gives its own `look_up`, so that each is listed once.
    """
    judge = _Judge(finder := Finder(settings), pipeline, days, sending, look_up or partial(PublishedDay.of, settings))
    return [judge.status_of(day) for day in pipeline.due_days(finder, days)]


class _Judge:
    def __init__(
        self, finder: Finder, pipeline: Pipeline, days: Sequence[date], sending: bool, look_up: LookUp
    ) -> None:
        settings = finder.settings
        self._finder, self._settings, self._pipeline, self._sending = finder, settings, pipeline, sending
        pipeline.needs(settings, min(days))  # A mistake in the settings is an error, and not the fault of each day.
        span = days_between(min(days) - RECENT_DAYS * ONE_DAY, max(days))
        self._published = {day: look_up(pipeline, day) for day in span}
        self._address = self._credentials_problem = None
        if sending and pipeline.is_sent and settings.credentials:
            try:
                self._address = read_destination(settings.credentials).address
            except CmspopError as error:
                self._credentials_problem = f"sending is judged by the last destination used, because {error}"

    def status_of(self, day: date) -> DayStatus:
        published = self._published[day]
        status = DayStatus(pipeline=self._pipeline.name, day=day, state="ready", folder=published.folder())
        try:
            self._judge_output(status, published)
            self._judge_input(status, published)
            if status.state == "done" and self._sending and not status.by_cmsspark:
                if self._pipeline.is_sent:
                    self._judge_sending(status, published)
                if awaits_deposit(self._settings, published):
                    status.state, status.awaits_deposit = "unsent", True
                    status.add_reason("its deposit at `outputs.export_destination` failed or is under way")
        except ConnectionError:
            raise  # Every other day would wait as long for the same answer.
        except (CmspopError, OSError) as error:  # One damaged or unreadable day must not hide the others.
            status.state, status.failure = "failed", describe_error(error)
            status.add_reason(status.failure)
        return status

    def _judge_output(self, status: DayStatus, published: PublishedDay) -> None:
        summary = published.summary()
        if summary and (foreign := published.foreign_content(self._pipeline.tables[0])):
            raise CmspopError(f"{status.folder} holds {foreign}: give each pipeline an output of its own")
        if damage := published.damage():
            status.add_reason(damage)
        elif summary:
            self._judge_summary(status, published, summary)
        elif published.by_cmsspark:
            status.state, status.by_cmsspark, status.reason = "done", True, "written by CMSSpark"

    def _judge_summary(self, status: DayStatus, published: PublishedDay, summary: Summary) -> None:
        status.inst, status.rows, status.counts = summary.inst, summary.rows, summary.streams
        status.replicas = summary.replicas
        status.flags = find_anomalies(summary, self._summaries_before(status.day))
        status.changed_inputs = [
            source.name
            for source in self._pipeline.sources
            if source.has_news(self._finder, status.day, summary.inputs)
        ]
        left_out = published.missing_streams(self._settings)
        status.state = "stale" if status.changed_inputs else "partial" if left_out else "done"
        if status.changed_inputs:
            status.add_reason(f"new input since it ran: {', '.join(status.changed_inputs)}")
        if left_out:
            status.add_reason(f"counted without {', '.join(left_out)}")
        if summary.inst != self._settings.inst:
            status.add_reason(f"made with the DBS instance {summary.inst}")

    def _summaries_before(self, day: date) -> list[Summary]:
        summaries = []
        for back in range(1, RECENT_DAYS + 1):
            with suppress(CmspopError, PermissionError):  # That day's own status says what is wrong with it.
                if summary := self._published[day - back * ONE_DAY].summary():
                    summaries.append(summary)
        return summaries

    def _judge_input(self, status: DayStatus, published: PublishedDay) -> None:
        failures = read_failures(published)
        if status.state == "done" and not failures:
            return
        survey = self._finder.survey(self._pipeline.needs(self._settings, status.day), status.day)
        if status.state != "done":
            status.missing = {name: str(reason) for name, reason in survey.missing.items()}
            status.add_reason(survey.reasons)
        if standing := [failure.message for failure in failures if failure.stands_on(survey.inputs)]:
            status.state, status.failure = "failed", "; ".join(standing)
            status.add_reason(status.failure)
        elif status.state == "ready" and survey.missing:
            status.state = "unrunnable" if survey.is_hopeless else "waiting"

    def _judge_sending(self, status: DayStatus, published: PublishedDay) -> None:
        # With no destination in the settings, days are sent by hand with `--amq`: the last one used stands for it.
        last = last_delivery(published, self._address)
        status.state = sending_state(published.summary(), last)
        if status.state == "unsent":
            status.add_reason(f"MONIT has confirmed {last.confirmed if last else 0:,} of {status.rows:,} rows")
        elif status.state == "changed":
            status.add_reason("changed since it was sent to MONIT, and sent again only on request")
        status.add_reason(self._credentials_problem)
