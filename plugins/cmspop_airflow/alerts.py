"""Telling the operator's notifier of failed and overdue days."""

import logging
import pkgutil
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from airflow.sdk import Context
from airflow.sdk.definitions.callback import SyncCallback
from airflow.sdk.definitions.deadline import DeadlineAlert, DeadlineReference

from cmspop.days import day_of_run
from cmspop.settings import Settings, load_settings

log = logging.getLogger(__name__)


def notify_failure(context: Context) -> None:
    """Called when a task has no retry left."""
    task = context["ti"]
    run = _describe_run(task.run_id, context["params"], context.get("logical_date"))
    _notify(f"{task.dag_id}, {run}: {task.task_id} failed: {context.get('exception')}", context)


def overdue_alert(settings: Settings) -> DeadlineAlert | None:
    if not settings.airflow.notifier:
        return None
    return DeadlineAlert(
        # From the logical date, every backfilled day would be overdue at once.
        reference=DeadlineReference.DAGRUN_QUEUED_AT,
        interval=timedelta(hours=settings.airflow.overdue_hours),
        callback=SyncCallback(notify_overdue),
    )


def notify_overdue(context: Mapping[str, Any]) -> None:
    run = context["dag_run"]
    name = _describe_run(run["dag_run_id"], run.get("conf") or {}, run.get("logical_date"))
    _notify(f"{run['dag_id']}, {name}: overdue. `cmspop status` says what it waits for", context)


def _describe_run(run_id: str, params: Mapping[str, Any], logical_date: object) -> str:
    # A deadline's callback is given the date as text.
    day = day_of_run(params.get("day"), datetime.fromisoformat(str(logical_date)) if logical_date else None)
    return f"day {day}" if day else f"run {run_id}"


def _notify(message: str, context: Mapping[str, Any]) -> None:
    log.error(message)
    if name := load_settings().airflow.notifier:
        pkgutil.resolve_name(name)({**context, "alert": message})
