"""
### Late data repairs itself

Every hour this looks at the last `airflow.repair_days` days (14 by default), and no further back. For each daily DAG
that is not paused, it reruns

- a day whose sensor timed out, once its data has come;
- a stale day: a stream file was added or changed, or the day's own replica snapshot has arrived;
- a partial day, once all of its streams are there;
- a day whose output has been damaged or lost;
- a day that a broker outage left unsent, from the last confirmed batch;
- a day whose deposit at `outputs.export_destination` failed;
- a day that the schedule passed over while Airflow was down.

A day that failed on its data is left until that data changes, and nothing is resent to MONIT. The log says what was
done about each day, or why nothing was.

**If it fails**, the log names the cause, which is usually the login: `airflow.url`, `airflow.username` or
`airflow.password_file` in the settings. For older days use `cmspop backfill --from A --to B`.
"""

from airflow.sdk import DAG, task

from cmspop.settings import load_settings
from cmspop_airflow.daily import task_defaults

settings = load_settings()

with DAG(
    "cms_repair",
    description="Reruns recent days whose data came late",
    doc_md=__doc__,
    schedule="30 * * * *",
    catchup=False,
    max_active_runs=1,
    is_paused_upon_creation=settings.airflow.username is None,  # It starts nothing in a DAG that is paused.
    default_args=task_defaults(settings),
    tags={"cmspop"},
):

    @task
    def rerun_late_days() -> None:
        from cmspop.operations.backfill import repair

        repair(settings)

    rerun_late_days()
