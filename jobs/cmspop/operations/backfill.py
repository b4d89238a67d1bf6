"""Starting the planned runs, and following them."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from cmspop import progress
from cmspop.days import ONE_DAY, days_ending, today
from cmspop.errors import CmspopError
from cmspop.history.pipelines import PIPELINES
from cmspop.operations.airflow_api import AirflowApi
from cmspop.operations.plan import Action, plan
from cmspop.settings import Settings

log = logging.getLogger(__name__)
_POLL_SECONDS = 3


def check_can_run(api: AirflowApi, actions: Sequence[Action]) -> None:
    dag_ids = sorted({action.pipeline.dag_id for action in actions if action.kind != "leave"})
    if paused := [dag_id for dag_id in dag_ids if api.is_paused(dag_id)]:
        raise CmspopError(
            f"paused, so no run would start: {', '.join(paused)}. Use `airflow dags unpause`, or choose with `--dag`"
        )
    if dag_ids:
        api.check_scheduler()


def start(api: AirflowApi, action: Action) -> Action:
    if action.kind == "trigger":
        return replace(action, run=api.trigger(action.pipeline.dag_id, action.status.day))
    if action.run and action.kind in ("clear", "retry"):
        return replace(action, run=api.clear(action.run, only_failed=action.kind == "retry"))
    return action


def follow(api: AirflowApi, actions: Sequence[Action]) -> list[Action]:
    """Returns them with their runs ended."""
    latest = list(actions)
    with progress.step("Waiting for Airflow (Ctrl-C leaves the runs going)") as report:
        total = sum(action.run is not None for action in latest)
        while pending := [action for action in latest if action.run and action.run.is_active]:
            report(total - len(pending), total)
            check_can_run(api, pending)
            time.sleep(_POLL_SECONDS)
            latest = [
                replace(action, run=api.refresh(action.run)) if action.run and action.run.is_active else action
                for action in latest
            ]
    return latest


def repair(settings: Settings) -> None:
    """Rerun the recent days that can now be put in order, without waiting for them."""
    recent = days_ending(today() - ONE_DAY, settings.airflow.repair_days)
    with closing(AirflowApi(settings.airflow)) as api:
        for pipeline in PIPELINES:
            if api.is_paused(pipeline.dag_id):
                log.info("%s is paused", pipeline.dag_id)
                continue
            runs = api.runs(pipeline.dag_id)
            scheduled = [run.day for run in runs if run.day and run.run_type == "scheduled"]
            # A day that has no run is missed only if the schedule has passed over it.
            first, last = min(scheduled, default=today()), max(scheduled, default=today())
            with_runs = {run.day for run in runs}
            days = [day for day in recent if day in with_runs or first <= day <= last]
            for action in plan(settings, pipeline, days, runs, unattended=True) if days else ():
                start(api, action)
                status = action.status
                log.info("%s %s is %s: %s %s", pipeline.dag_id, status.day, status.state, action.kind, action.why_left)
