"""
### Which jobs read which datasets

One run for each day. It counts each finished HTCondor job once, and writes the tables `dataset`, `campaign`, `era`,
`release`, `task_type` and `pileup` to `OUT/TABLE/YYYY/MM/DD`. The scrutiny plot and the cold list are built on them.

- **A sensor waits or timed out.** Its log says whether HTCondor's day is absent or still `.tmp`, or which DBS table
  is missing. `cms_repair` reruns the day once the data has come.
- **`summarise_jobs` failed with no retry.** The input is damaged or has changed its format, and the end of the log
  names the file and the field. The earlier tables stay, and the day is rerun when its input changes.
"""

from airflow.sdk import DAG

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.settings import load_settings
from cmspop_airflow.daily import daily_dag_arguments, force_parameter
from cmspop_airflow.pipeline_tasks import pipeline_tasks

settings = load_settings()
arguments = daily_dag_arguments(settings, __doc__, force=force_parameter())

with DAG(DBS_CONDOR.dag_id, description="Daily finished jobs", **arguments):
    pipeline_tasks(settings, DBS_CONDOR, "summarise_jobs")
