"""What holds for every DAG."""

import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from cmspop.days import today
from tests.support.airflow import local_airflow

DAG_FILES = sorted((Path(__file__).parents[2] / "dags").glob("*.py"))
DESCRIBE = """
import json, runpy, sys
from airflow.sdk import BaseSensorOperator
from airflow.sdk.definitions._internal.contextmanager import DagContext
from airflow.serialization.serialized_objects import DagSerialization

def stored(dag):
    return DagSerialization.from_dict(DagSerialization.to_dict(dag))

DagContext.current_autoregister_module_name = "test"
sys.modules["test"] = sys
for file in sys.argv[1:]:
    runpy.run_path(file)
dags = {
    dag.dag_id: {
        "runbook": dag.doc_md,
        "catchup": dag.catchup,
        "first": str(stored(dag).next_dagrun_info(last_automated_run_info=None).logical_date),
        "alerts": all(task.on_failure_callback and task.retries for task in dag.tasks),
        "sensors": [task.mode for task in dag.tasks if isinstance(task, BaseSensorOperator)],
        "spark_limits": [task.max_active_tis_per_dag for task in dag.tasks if hasattr(task, "application")],
    }
    for dag, _ in DagContext.autoregistered_dags
}
print(json.dumps([dags, sorted({"pyspark", "jpype", "polars", "duckdb", "matplotlib"} & set(sys.modules))]))
"""


def describe(folder, airflow):
    environment = local_airflow(folder, {"airflow": {"retries": 2} | airflow}).environment
    done = subprocess.run([sys.executable, "-c", DESCRIBE, *DAG_FILES], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    return describe(tmp_path_factory.mktemp("policy"), {})


def test_each_file_holds_its_dag_and_parses_without_an_engine(described):
    dags, engines = described
    assert sorted(dags) == [file.stem for file in DAG_FILES]
    assert engines == []


def test_each_dag_has_a_runbook_retries_alerts_and_limits(described):
    for name, dag in described[0].items():
        assert len(dag["runbook"]) > 300, name
        assert dag["alerts"], name
        assert set(dag["sensors"]) <= {"reschedule"}, name
        assert set(dag["spark_limits"]) <= {2}, name


def test_unpausing_catches_up_only_from_a_first_day_that_was_set(described, tmp_path):
    assert not any(dag["catchup"] for dag in described[0].values())
    assert described[0]["cms_popularity"]["first"] == f"{today() - timedelta(1)} 00:00:00+00:00"
    popularity = describe(tmp_path, {"first_day": "20260301"})[0]["cms_popularity"]
    assert (popularity["catchup"], popularity["first"]) == (True, "2026-03-01 00:00:00+00:00")
