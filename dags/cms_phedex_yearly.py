"""
### A year of disk replicas in one file

One run for each day. At 21:00 UTC on the day after, it copies the new or changed days of `cms_phedex` to the folder
`phedex_local_dir`, and merges the last 365 into `phedex_FIRST_LAST.csv.gz` there. Manual runs and backfills do not
wait for that hour.

- **`wait_for_summary` waits or timed out.** `cms_phedex` has not written the run's own day: look there.
- **`fetch_and_merge` failed with no retry.** A day is damaged, and the log's last line names the file.
  Run `cms_phedex` for that day, then clear this run. Earlier files stay as they are.
- **The log lists missing days.** The merge goes on without them. Backfill `cms_phedex`; the next run takes them in.
- **The disk is full.** Nothing is deleted for you. Remove old merged files, and days that no run needs any more.
"""

from datetime import UTC, datetime, timedelta
from functools import partial

from airflow.sdk import DAG, get_current_context, task
from airflow.sdk.exceptions import AirflowRescheduleException

from cmspop.days import ONE_DAY, days_ending, midnight
from cmspop.reports.yearly import YEAR_DAYS, fetch_year, lacking_summary, merge_range
from cmspop.settings import load_settings
from cmspop_airflow.daily import daily_dag_arguments, run_day
from cmspop_airflow.retries import without_futile_retries
from cmspop_airflow.sensors import DaySensor

settings = load_settings()


@task.sensor(mode="reschedule")
def wait_for_21_utc() -> bool:
    context = get_current_context()
    due = midnight(run_day(context) + ONE_DAY) + timedelta(hours=21)
    if context["dag_run"].run_type == "scheduled" and datetime.now(UTC) < due:
        raise AirflowRescheduleException(due)  # type: ignore[no-untyped-call]
    return True


# One task, as two could land on workers with different disks. Runs take turns in the folder, so one at a time.
@task(max_active_tis_per_dag=1)
def fetch_and_merge() -> None:
    day = run_day(get_current_context())
    with without_futile_retries():
        print(fetch_year(settings, day))
        print(merge_range(settings, days_ending(day, YEAR_DAYS)))


with DAG("cms_phedex_yearly", description="A year of disk replicas", **daily_dag_arguments(settings, __doc__)):
    summary = DaySensor(task_id="wait_for_summary", settings=settings, missing=partial(lacking_summary, settings))

    wait_for_21_utc() >> summary >> fetch_and_merge()
