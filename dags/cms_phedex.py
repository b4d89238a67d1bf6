"""
### What lies on which disk

One run for each day. It sums the day's PhEDEx or Rucio snapshot by node, dataset, creation day and group, and
writes `OUT/YYYY/MM/DD`. The yearly merge, the scrutiny plot and the cold list are built on these days.

- **The sensor waits or timed out.** Its log names the snapshot, or for Rucio the DBS dump, that it lacks.
  `cms_repair` reruns the day once that has come.
- **`summarise_replicas` failed with no retry.** A dump is damaged, and the end of the log names the file. The earlier
  output stays, and the day is rerun when its input changes.
- **The day is stale.** It was made from an older snapshot, and its own has arrived since. `cms_repair` reruns it.
"""

from airflow.sdk import DAG

from cmspop.phedex.pipeline import PHEDEX
from cmspop.settings import load_settings
from cmspop_airflow.daily import daily_dag_arguments, force_parameter
from cmspop_airflow.pipeline_tasks import pipeline_tasks

settings = load_settings()
arguments = daily_dag_arguments(settings, __doc__, force=force_parameter())

with DAG(PHEDEX.dag_id, description="Daily bytes on disk", **arguments):
    pipeline_tasks(settings, PHEDEX, "summarise_replicas")
