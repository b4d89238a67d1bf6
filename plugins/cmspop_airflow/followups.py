"""The small tasks that follow a published day."""

from typing import Any

from airflow.sdk import get_current_context, task
from airflow.sdk.exceptions import AirflowSkipException

from cmspop.daily.depositing import deposit
from cmspop.daily.pipeline import Pipeline
from cmspop.popularity.workspace import Workspace
from cmspop.settings import Settings
from cmspop_airflow.daily import run_day
from cmspop_airflow.retries import without_futile_retries


def deposit_tasks(settings: Settings, pipeline: Pipeline) -> list[Any]:
    """One task where the settings name a destination for the exports, else none."""

    @task
    def deposit_export() -> None:
        with without_futile_retries():
            if refusal := deposit(settings, pipeline, run_day(get_current_context())):
                raise AirflowSkipException(f"The day is not deposited, because {refusal}")

    return [] if settings.outputs.export_destination is None else [deposit_export()]


def clean_up_task(settings: Settings) -> Any:
    @task
    def remove_intermediates() -> None:
        context = get_current_context()
        Workspace(settings, run_day(context), context["run_id"]).remove()

    return remove_intermediates()
