"""
### Which datasets Rucio's traces show to be in use

One run for each day. It sums the day's `get`, `download` and `touch` traces by dataset, and writes `OUT/YYYY/MM/DD`.
Analysis frameworks other than CMSSW report their reads only this way, so the cold list needs these days from the
archive's first day of traces on. No other daily DAG waits for this one.

- **Every task was skipped.** The archive has no traces up to that day. Nothing is wrong.
- **A sensor waits or timed out.** Its log names the folder or the DBS dump that it lacks. `cms_repair` reruns the day
  once that has come. If the traces have ended for good, add `"traces": "LAST-DAY"` to the setting `retired`.
- **`summarise_traces` failed with no retry.** The input is damaged, and the end of the log names the file. The earlier
  output stays, and the day is rerun when its input changes.
"""

from airflow.sdk import DAG

from cmspop.settings import load_settings
from cmspop.traces.pipeline import TRACES
from cmspop_airflow.daily import daily_dag_arguments, force_parameter
from cmspop_airflow.pipeline_tasks import pipeline_tasks

settings = load_settings()
arguments = daily_dag_arguments(settings, __doc__, force=force_parameter())

with DAG(TRACES.dag_id, description="Daily signs of use from Rucio", **arguments):
    pipeline_tasks(settings, TRACES, "summarise_traces")
