"""What to do about each day that is not in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from cmspop.archive.finder import Finder
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.replacing import check_replaceable
from cmspop.daily.status import DayStatus, day_statuses
from cmspop.errors import CmspopError, describe_error
from cmspop.operations.airflow_api import Run
from cmspop.settings import Settings


@dataclass(frozen=True)
class Action:
    """`retry` clears only a run's failed tasks, and `follow` waits for a run that is under way."""

    pipeline: Pipeline
    status: DayStatus
    kind: Literal["trigger", "clear", "retry", "follow", "leave"]
    run: Run | None = None
    why_left: str = ""


def plan(
    settings: Settings, pipeline: Pipeline, days: Sequence[date], runs: Sequence[Run], unattended: bool
) -> Iterator[Action]:
    """With nobody asking, a day that failed on its data is left until that data changes."""
    finder = Finder(settings)
    runs_of: dict[date | None, list[Run]] = {}
    for run in runs:
        runs_of.setdefault(run.day, []).append(run)

    for status in day_statuses(settings, pipeline, days):
        if status.state == "done":
            continue
        own = runs_of.get(status.day, [])
        # Clearing a run repeats its parameters, and `resend` or `force` was meant for once.
        last = next((run for run in reversed(own) if not _is_exceptional(run)), None)
        if status.state in ("waiting", "unrunnable", "changed"):
            yield Action(pipeline, status, "leave", why_left=status.reason)
        elif active := next((run for run in own if run.is_active), None):
            yield Action(pipeline, status, "follow", active)
        elif status.state == "unsent" and last and last.state == "failed":
            yield Action(pipeline, status, "retry", last)
        elif obstacle := _obstacle(finder, pipeline, status, unattended):
            yield Action(pipeline, status, "leave", why_left=obstacle)
        else:
            yield Action(pipeline, status, "clear" if last else "trigger", last)


def _is_exceptional(run: Run) -> bool:
    return any((run.conf or {}).get(name) for name in ("resend", "force"))


def _obstacle(finder: Finder, pipeline: Pipeline, status: DayStatus, unattended: bool) -> str | None:
    settings = finder.settings
    if status.failure and unattended:
        return status.failure
    try:
        survey = finder.survey(pipeline.needs(settings, status.day), status.day)
    except PermissionError as error:
        return describe_error(error)
    if survey.missing:
        lacks_only_monit = status.state == "unsent" and not status.awaits_deposit
        advice = [f"send it with `cmspop monit --hdir {status.folder}`"] if lacks_only_monit else []
        return "; ".join([survey.reasons, *advice])
    try:
        check_replaceable(settings, pipeline, status.day, survey.inputs, force=False)
    except CmspopError as refusal:
        return str(refusal)
    return None
