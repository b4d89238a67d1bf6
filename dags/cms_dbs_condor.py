"""
### Which jobs read which datasets

One run for each day. It counts each finished HTCondor job once, and writes the tables `dataset`, `campaign`, `era`,
`release`, `task_type` and `pileup` to `OUT/TABLE/YYYY/MM/DD`. The scrutiny plot and the cold list are built on them.

- **A sensor waits or timed out.** Its log says whether HTCondor's day is absent or still `.tmp`, or which DBS table
  is missing. `cms_repair` reruns the day once the data has come.
- **`summarise_jobs` failed with no retry.** The input is damaged or has changed its format, and the log's last line
  names the file and the field. The earlier tables stay, and the day is rerun when its input changes.

**One day:** trigger a run and fill in **Day**. **Many days:** `cmspop backfill --dag cms_dbs_condor --from A --to B`.
"""

from airflow.sdk import DAG

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.settings import load_settings
from cmspop_airflow.daily import daily_dag_arguments, force_parameter
from cmspop_airflow.followups import deposit_tasks
from cmspop_airflow.sensors import wait_for_inputs
from cmspop_airflow.spark_task import SparkTask

settings = load_settings()
arguments = daily_dag_arguments(settings, force=force_parameter())

with DAG(DBS_CONDOR.dag_id, description="Daily finished jobs", doc_md=__doc__, **arguments):
    summarise = SparkTask(task_id="summarise_jobs", settings=settings, step=DBS_CONDOR.name, publishes=DBS_CONDOR)

    wait_for_inputs(settings, DBS_CONDOR) >> summarise >> deposit_tasks(settings, DBS_CONDOR)
