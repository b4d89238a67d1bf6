"""Counting the demo's days: the last one through the real DAGs and a real scheduler, and the earlier ones directly."""

import time
from collections.abc import Sequence
from contextlib import closing
from datetime import date

from cmspop import progress
from cmspop.archive.finder import Finder
from cmspop.daily.published import PublishedDay
from cmspop.daily.running import run_or_raise
from cmspop.demo.installation import Demo
from cmspop.errors import CmspopError
from cmspop.history.pipelines import PIPELINES
from cmspop.monit.delivery import send_day
from cmspop.operations.airflow_api import AirflowApi
from cmspop.settings import Settings
from cmspop.settings.credentials import read_destination
from cmspop.spark.session import spark_session

_DAILY_DAGS = (*(pipeline.dag_id for pipeline in PIPELINES), "production_tasks")
_REPORT_DAGS = ("cms_phedex_yearly", "cms_reports")


def count_days(settings: Settings, days: Sequence[date]) -> None:
    """In one Spark application, because a DAG run for each day would take minutes."""
    with spark_session(settings, "demo"):
        for pipeline in PIPELINES:
            run_or_raise(settings, pipeline, pipeline.due_days(Finder(settings), days))
            for day in days if pipeline.is_sent else ():
                send_day(PublishedDay.of(settings, pipeline, day), read_destination(settings.credentials))


def run_last_day(demo: Demo) -> None:
    """Airflow's services must be running."""
    for dag_ids in (_DAILY_DAGS, _REPORT_DAGS):
        _run_dags(demo.settings, dag_ids, demo.days[-1], f"{demo.airflow.home}/logs")


def _run_dags(settings: Settings, dag_ids: Sequence[str], day: date, logs: str) -> None:
    with closing(AirflowApi(settings.airflow)) as api, progress.step(f"Running {', '.join(dag_ids)}") as report:
        runs = [api.trigger(dag_id, day) for dag_id in dag_ids]
        while active := sum(run.is_active for run in runs):
            report(len(runs) - active, len(runs))
            api.check_scheduler()
            time.sleep(1)
            runs = [api.refresh(run) if run.is_active else run for run in runs]
    if failed := [run.dag_id for run in runs if run.state != "success"]:
        raise CmspopError(f"the run of {' and '.join(failed)} failed: see its logs in {logs}")
