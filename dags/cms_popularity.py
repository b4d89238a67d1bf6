"""
### Which datasets were read, where, and by how many people

One run for each day of data. It waits until every stream and the catalogues have the day, counts it, writes
`OUT/YYYY/MM/DD` and sends it to MONIT. `cmspop status` and **Data popularity** in the menu show each day's state.

| You see | It means | Do this |
|---|---|---|
| A sensor is *up for reschedule* | Its log names the folder that is absent, still `.tmp` or not yet readable | Nothing. Later days go on |
| A sensor timed out | The data is late | `cms_repair` reruns the day when the data is there, within `airflow.repair_days` (14) of it. For an older day use `cmspop backfill`. If the stream has ended, retire it as the log says |
| A sensor says that the day can never run | Its input has expired, or was never dumped | Restore the input, or do without the day |
| `aggregate_*` or `map_sites` failed with no retry | The input is damaged, and the end of the log names the file | Have it replaced. The day is rerun when its input changes, and the earlier output stays meanwhile |
| `export_csv` refuses to replace the day | This run has fewer streams, or another DBS instance | If you mean it, trigger a run with **force** |
| `send_to_monit` failed | The broker is down, or refuses the login | Mend that. A retry resumes after the last confirmed batch |
| `send_to_monit` was skipped | The day changed after it was sent | To send the new revision, trigger a run with **resend** |

A failed task can be cleared alone for seven days. To redo a day that succeeded, clear the whole run.

**To resend many days,** trigger a backfill with **resend** on and *Reprocess Behavior* set to *All Runs*. A run's
**resend** works once, so clearing that run sends nothing more. To resend a day a second time, trigger a new run for it.
"""  # noqa: E501

from airflow.sdk import DAG, Param, chain_linear

from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import load_settings
from cmspop.sources.streams import ACCESS_STREAMS
from cmspop_airflow.daily import daily_dag_arguments, force_parameter
from cmspop_airflow.pipeline_tasks import clean_up_task, follow_up_tasks
from cmspop_airflow.sensors import wait_for_inputs
from cmspop_airflow.spark_task import SparkTask

settings = load_settings()
arguments = daily_dag_arguments(
    settings,
    __doc__,
    resend=Param(False, type="boolean", description="Send the day to MONIT although it was sent before."),
    force=force_parameter(),
)

with DAG(POPULARITY.dag_id, description="Daily accesses by stream, site and dataset", **arguments):
    aggregations = [SparkTask(task_id=f"aggregate_{name}", settings=settings, step=name) for name in ACCESS_STREAMS]
    # The aggregation of a retired stream is skipped.
    map_sites = SparkTask(task_id="map_sites", settings=settings, step="map_sites", trigger_rule="none_failed")
    export = SparkTask(task_id="export_csv", settings=settings, step="export", publishes=POPULARITY)
    send = SparkTask(task_id="send_to_monit", settings=settings, step="monit")

    chain_linear(wait_for_inputs(settings, POPULARITY), aggregations, map_sites, export)
    export >> [send, clean_up_task(settings), *follow_up_tasks(settings, POPULARITY)]
