"""The tasks of a daily pipeline's DAG."""

from typing import Any

from airflow.sdk import get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException

from cmspop.daily.depositing import deposit
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import published_days
from cmspop.popularity.workspace import Workspace
from cmspop.settings import Settings
from cmspop_airflow.daily import run_day
from cmspop_airflow.retries import without_futile_retries
from cmspop_airflow.sensors import wait_for_inputs
from cmspop_airflow.spark_task import SparkTask


def pipeline_tasks(settings: Settings, pipeline: Pipeline, task_id: str) -> None:
    """The whole DAG of a pipeline whose job is one Spark task, named `task_id`."""
    job = SparkTask(task_id=task_id, settings=settings, step=pipeline.name, publishes=pipeline)
    wait_for_inputs(settings, pipeline) >> job >> follow_up_tasks(settings, pipeline)


def follow_up_tasks(settings: Settings, pipeline: Pipeline) -> list[Any]:
    """What follows a published day: the reports' cache, and its deposit where the settings name a destination."""

    @task(max_active_tis_per_dag=1)  # In a backfill, two at once would parse the same days.
    def warm_cache() -> None:
        from cmspop.history.warming import warm

        # Up to the newest day and not the run's own, because the cache holds a month together.
        warm(settings, pipeline, next(published_days(settings, pipeline)))

    @task
    def deposit_export() -> None:
        with without_futile_retries():
            if refusal := deposit(settings, pipeline, run_day(get_current_context())):
                raise AirflowSkipException(f"The day is not deposited, because {refusal}")

    return [warm_cache(), *([] if settings.outputs.export_destination is None else [deposit_export()])]


def clean_up_task(settings: Settings) -> Any:
    @task
    def remove_intermediates() -> None:
        context = get_current_context()
        Workspace(settings, run_day(context), context["run_id"]).remove()

    return remove_intermediates()
