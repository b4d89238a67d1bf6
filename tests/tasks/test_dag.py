import subprocess
import sys
from datetime import date
from pathlib import Path

from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.updating import sync
from tests.support.airflow import run_dag
from tests.tasks import world
from tests.tasks.targets import stored


def test_a_run_indexes_its_day_and_completes_what_earlier_runs_left(db, file_target, ami, tmp_path):
    section = {"source": db.url, "target": file_target}
    sync(TasksSettings(**section), [date(2024, 3, 5)])
    assert "k_factor" not in stored(file_target)[world.AOD]

    run = run_dag(tmp_path, {"tasks": section | {"ami": ami.url}}, "production_tasks", "2024-03-06")
    assert run.states == {"sync": "success", "repair": "success"}, run.log
    documents = stored(file_target)
    assert {key for key in documents if isinstance(key, int)} == {102, 103, 104, 105, 106}
    assert documents[world.AOD]["k_factor"] == 1.1398


def test_without_settings_a_run_fails_at_once_and_names_them(tmp_path):
    run = run_dag(tmp_path, {"airflow": {"retries": 1}}, "production_tasks", world.DAY)
    assert run.states["sync"] == "failed"
    assert "needs the settings `tasks.source` and `tasks.target`" in run.log


def test_the_file_parses_without_the_extra(tmp_path):
    block = "import runpy, sys; sys.modules.update(opensearchpy=None, rucio=None); runpy.run_path(sys.argv[1])"
    dag_file = Path(__file__).parents[2] / "dags/production_tasks.py"
    done = subprocess.run([sys.executable, "-c", block, dag_file], env={"AIRFLOW_HOME": tmp_path}, capture_output=True)
    assert done.returncode == 0, done.stderr
