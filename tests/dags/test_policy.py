"""What holds for every DAG."""

import json
import subprocess
import sys
from datetime import date, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from airflow.sdk import Param
from airflow.sdk.api.datamodels._generated import DagRunType
from airflow.sdk.exceptions import AirflowFailException, ParamValidationError

from cmspop.days import today
from cmspop_airflow.daily import run_day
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
        "day": dag.params.get_param("day").dump() if "day" in dag.params else None,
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


def test_the_form_takes_only_a_real_day_and_warns_of_time_zones(described):
    for name, dag in described[0].items():
        if name != "cms_repair":
            form = Param(None, schema=dag["day"]["schema"])
            assert form.resolve("2017-02-12") == "2017-02-12"
            for typed in ("02/12/2017", "2017-02-30"):
                with pytest.raises(ParamValidationError):
                    form.resolve(typed)
            assert "time zone" in dag["day"]["description"]
            assert "Mind the time zone" in dag["runbook"]


def test_a_backfill_with_a_day_filled_in_is_refused():
    context = {"params": {"day": "2017-02-01"}, "dag_run": SimpleNamespace(run_type=DagRunType.BACKFILL)}
    with pytest.raises(AirflowFailException, match="Every run of this backfill would count 2017-02-01"):
        run_day(context)
    late_in_chicago = datetime(2017, 2, 9, 19, tzinfo=ZoneInfo("America/Chicago"))
    assert run_day(context | {"params": {}, "logical_date": late_in_chicago}) == date(2017, 2, 10)


def test_unpausing_catches_up_only_from_a_first_day_that_was_set(described, tmp_path):
    assert not any(dag["catchup"] for dag in described[0].values())
    assert described[0]["cms_popularity"]["first"] == f"{today() - timedelta(1)} 00:00:00+00:00"
    popularity = describe(tmp_path, {"first_day": "20260301"})[0]["cms_popularity"]
    assert (popularity["catchup"], popularity["first"]) == (True, "2026-03-01 00:00:00+00:00")
