"""
### Totals of cold data, for MONIT

One run for each UTC day. It adds up the cold bytes by site, tier, state on tape, owner category and subscription, for
windows of 90, 180 and 365 days, and sends them. No account is named. Without the setting `reports.totals_type`, every
run is skipped.

- **The sensor waits or timed out.** Its log names the daily DAG that has not done the day.
- **`send_totals` failed with "no cold list".** Some source was not watching in any of the windows, and the message
  names the days. Run them (`cmspop backfill`), then clear the task. A window that is refused alone is left out.
- **`send_totals` cannot reach the broker.** Clear the task: it resumes where the broker last confirmed.
- **To send a day again,** as a new revision, run `cmspop send-totals --date DAY --resend`.
"""

from functools import partial

from airflow.sdk import DAG, get_current_context, task

from cmspop.reports.readiness import missing_for_cold
from cmspop.settings import load_settings
from cmspop_airflow.daily import daily_dag_arguments, run_day
from cmspop_airflow.retries import without_futile_retries
from cmspop_airflow.sensors import DaySensor

settings = load_settings()


@task.short_circuit
def is_wanted() -> bool:
    return settings.reports.totals_type is not None


@task
def send_totals() -> str:
    from cmspop.reports.sending_totals import send_cold_totals

    with without_futile_retries():
        return send_cold_totals(settings, run_day(get_current_context()))


with DAG(
    "cms_cold_totals", description="Daily totals of cold data, for MONIT", **daily_dag_arguments(settings, __doc__)
):
    inputs = DaySensor(task_id="wait_for_cold_inputs", settings=settings, missing=partial(missing_for_cold, settings))

    is_wanted() >> inputs >> send_totals()
