"""
### The scrutiny plot and the list of cold data

One run every Monday, for windows that end on the Sunday. It reads the daily outputs, and writes
`REPORTS/scrutiny/YYYY-MM-DD` and `REPORTS/cold/YYYY-MM-DD`, and the web page shows the plot. Neither report waits for
the other, and nothing is ever deleted.

- **A sensor waits or timed out.** Its log names the daily DAG that has not done the day, or the DBS dump that is
  late. `cmspop status` says why.
- **`list_cold_data` failed with "no cold list".** The message names the sources that were not watching, the days, and
  what to do. Then clear the task. A new installation refuses until it has run for most of the window,
  which is the setting `reports.cold_days`.
- **`draw_scrutiny_plot` failed with "no scrutiny plot".** Under half of a window's days have sound job records.
  Backfill `cms_dbs_condor`, or lower the setting `reports.least_job_coverage` to get a plot marked INCOMPLETE.
- **A task failed on a damaged file.** The log's last line names it. Run that day again, then clear the task.
"""

from datetime import timedelta
from functools import partial
from typing import Any

from airflow.sdk import DAG, CronTriggerTimetable, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from cmspop.reports.readiness import missing_for_cold, missing_for_scrutiny
from cmspop.settings import load_settings
from cmspop_airflow.daily import daily_dag_arguments, run_day
from cmspop_airflow.retries import without_futile_retries
from cmspop_airflow.sensors import DaySensor
from cmspop_airflow.spark_task import SparkTask

settings = load_settings()
arguments: dict[str, Any] = daily_dag_arguments(settings, __doc__) | {
    # The interval makes the logical date the day before, which is the last that is over.
    "schedule": CronTriggerTimetable("0 0 * * MON", timezone="UTC", interval=timedelta(days=1)),
    "catchup": False,
}


@task
def list_cold_data() -> None:
    from cmspop.reports.cold import publish_cold

    with without_futile_retries():
        refusal = publish_cold(settings, run_day(get_current_context())).refusal
    if refusal:
        raise AirflowFailException(refusal)


with DAG("cms_reports", description="Weekly scrutiny plot and cold data", **arguments):
    plot_inputs = DaySensor(
        task_id="wait_for_plot_inputs", settings=settings, missing=partial(missing_for_scrutiny, settings)
    )
    cold_inputs = DaySensor(
        task_id="wait_for_cold_inputs", settings=settings, missing=partial(missing_for_cold, settings)
    )

    plot_inputs >> SparkTask(task_id="draw_scrutiny_plot", settings=settings, step="scrutiny")
    cold_inputs >> list_cold_data()
