"""What all DAGs with one run for each day of data have in common."""

from datetime import UTC, date, datetime, timedelta
from typing import Any

from airflow.sdk import Context, CronDataIntervalTimetable, Param
from airflow.sdk.exceptions import AirflowFailException

from cmspop.days import day_of_run
from cmspop.settings import Settings
from cmspop_airflow.alerts import notify_failure, overdue_alert
from cmspop_airflow.timetable import MIDNIGHT, DailyFrom

_BEFORE_ANY_DAY = datetime(2000, 1, 1, tzinfo=UTC)
_DAY_HELP = (
    "Fill it in for a single run, and leave it empty in a backfill. Without it a run counts the UTC day of its "
    "logical date. The form's dates are in your browser's time zone, which can shift them by a day: "
    "first choose UTC in the user menu, and give 00:00 as the time."
)
_CHOOSING_DAYS = """
#### Running other days

- **One day:** trigger a run and fill in **Day**.
- **Many days:** trigger a backfill, and leave **Day** empty. For the daily pipelines, `cmspop backfill --from A --to B`
  chooses the days that need it.
- **Mind the time zone.** Days are UTC, and the form's dates are in your browser's zone. From Chicago, a backfill of
  February 9 to 10 runs the 10th and 11th. From Geneva, a run at 00:00 with no **Day** counts the day before. Choose
  UTC in the user menu first, and give 00:00 as the time.
"""


def force_parameter() -> Param:
    return Param(False, type="boolean", description="Replace a day that has more streams or another DBS instance.")


def task_defaults(settings: Settings) -> dict[str, Any]:
    return {
        "owner": "cmspop",
        "retries": settings.airflow.retries,
        "retry_delay": timedelta(seconds=settings.airflow.retry_seconds),
        "execution_timeout": timedelta(hours=6),
        "on_failure_callback": notify_failure,
    }


def daily_dag_arguments(settings: Settings, runbook: str, **params: Param) -> dict[str, Any]:
    """Arguments for `DAG`. `params` join `day` on the form of a manual run."""
    first_day = settings.airflow.first_day
    day = Param(None, type=["null", "string"], format="date", title="Day", description=_DAY_HELP)
    return {
        "schedule": DailyFrom(first_day) if first_day else CronDataIntervalTimetable(MIDNIGHT, timezone="UTC"),
        "start_date": _BEFORE_ANY_DAY,
        # With no first day set, unpausing starts with yesterday.
        "catchup": first_day is not None,
        # A waiting day costs no worker, and must not keep later days from starting.
        "max_active_runs": 400,
        "default_args": task_defaults(settings),
        "deadline": overdue_alert(settings),
        "params": {"day": day, **params},
        "tags": {"cmspop"},
        "doc_md": runbook + _CHOOSING_DAYS,
    }


def run_day(context: Context) -> date:
    """The run's day of data. `data_interval_start` will not do: in a manual run it is a day early."""
    typed = context["params"].get("day")
    if typed and context["dag_run"].run_type == "backfill":
        raise AirflowFailException(f"Every run of this backfill would count {typed}: start it again with Day empty")
    if day := day_of_run(typed, context.get("logical_date")):
        return day
    raise AirflowFailException("This run has no day: trigger it again, and fill in Day")
