"""
### What lies on which disk

One run for each day. It sums the day's PhEDEx or Rucio snapshot by node, dataset, creation day and group, and
writes `OUT/YYYY/MM/DD`. The yearly merge, the scrutiny plot and the cold list are built on these days.

- **The sensor waits or timed out.** Its log names the snapshot, or for Rucio the DBS dump, that it lacks.
  `cms_repair` reruns the day once that has come.
- **`summarise_replicas` failed with no retry.** A dump is damaged, and the log's last line names the file. The earlier
  output stays, and the day is rerun when its input changes.
- **The day is stale.** It was made from an older snapshot, and its own has arrived since. `cms_repair` reruns it.

**One day:** trigger a run and fill in **Day**. **Many days:** `cmspop backfill --dag cms_phedex --from A --to B`.
"""

from airflow.sdk import DAG

from cmspop.phedex.pipeline import PHEDEX
from cmspop.settings import load_settings
from cmspop_airflow.daily import daily_dag_arguments, force_parameter
from cmspop_airflow.followups import deposit_tasks
from cmspop_airflow.sensors import wait_for_inputs
from cmspop_airflow.spark_task import SparkTask

settings = load_settings()
arguments = daily_dag_arguments(settings, force=force_parameter())

with DAG(PHEDEX.dag_id, description="Daily bytes on disk", doc_md=__doc__, **arguments):
    summarise = SparkTask(task_id="summarise_replicas", settings=settings, step=PHEDEX.name, publishes=PHEDEX)

    wait_for_inputs(settings, PHEDEX) >> summarise >> deposit_tasks(settings, PHEDEX)
