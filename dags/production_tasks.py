"""
### Which task made a dataset, and what it cost

One run for each UTC day. `sync` indexes the production and analysis tasks whose timestamp falls in that day, with their
output datasets. `repair` completes the documents that wait for Rucio, AMI or the job archive, and asks again about a
different part of the catalogue each day, so that later deletions are seen. Query it with `cmspop tasks search`.

| You see | It means | Do this |
|---|---|---|
| `sync` failed with no retry | The settings lack `tasks.source` or `tasks.target` | Set both, or leave this DAG paused |
| `sync` cannot read the source or the catalogue | The database or OpenSearch is down, or refuses the login | Mend that and clear the task. A rerun is always safe |
| `sync` says documents were rejected | The log names the first, and why. The others are written | Correct the value in the source, or unblock the index, and clear the task |
| `sync` warns that documents wait | A service is down or not configured. Known values are kept | Nothing |
| `repair` failed | A configured service does not answer; the log says how | Mend that. Any later `repair` completes every day's documents |
"""  # noqa: E501

from airflow.sdk import DAG, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from cmspop.settings import load_settings
from cmspop_airflow.daily import daily_dag_arguments, run_day

settings = load_settings()


@task(max_active_tis_per_dag=2)  # A backfill must not flood the production database.
def sync() -> str:
    from cmspop.tasks import updating

    if not (settings.tasks.source and settings.tasks.target):
        raise AirflowFailException("This DAG needs the settings `tasks.source` and `tasks.target`")
    return str(updating.sync(settings.tasks, [run_day(get_current_context())]))


@task(max_active_tis_per_dag=1)  # Two at once would ask the same questions.
def repair() -> str:
    from cmspop.tasks import updating

    return str(updating.repair(settings.tasks, updating.share_of(run_day(get_current_context()), settings.tasks)))


with DAG(
    "production_tasks",
    description="The catalogue of production tasks and their output datasets",
    **daily_dag_arguments(settings, __doc__),
):
    sync() >> repair()
