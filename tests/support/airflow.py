"""Running a real DAG, with real sensors and real spark-submit, in an Airflow of the test's own."""

import json
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cmspop.demo.local_airflow import LocalAirflow
from tests.support.commands import BIN

IMPATIENT = {"poke_seconds": 0.2, "wait_hours": 0.0001, "retries": 0}


@dataclass
class Run:
    succeeded: bool
    log: str
    states: dict  # Of each task.
    asset_events: list  # The `extra` of each.


@cache
def _migrated():
    folder = tempfile.TemporaryDirectory()
    (settings_file := Path(folder.name, "settings.json")).write_text("{}")
    LocalAirflow(Path(folder.name), settings_file).create()
    return folder


def local_airflow(folder, settings):
    """Sensors give up at once and nothing is retried, unless `settings` says otherwise."""
    home = Path(folder) / "airflow"
    if not home.exists():
        home.mkdir(parents=True)
        with closing(sqlite3.connect(Path(_migrated().name, "airflow.db"))) as database:
            database.execute("PRAGMA wal_checkpoint")
        shutil.copy(Path(_migrated().name, "airflow.db"), home)
    (settings_file := home / "settings.json").write_text(
        json.dumps(settings | {"airflow": IMPATIENT | settings.get("airflow", {})}, default=str)
    )
    return LocalAirflow(home, settings_file)


def run_dag(folder, settings, dag_id, day, conf=None, environment=None):
    airflow = local_airflow(folder, settings)
    command = [BIN / "airflow", "dags", "test", dag_id, str(day), "--conf", json.dumps(conf or {})]
    done = subprocess.run(command, env=airflow.environment | (environment or {}), capture_output=True, text=True)
    with closing(sqlite3.connect(airflow.home / "airflow.db")) as database:
        last_run = "SELECT run_id FROM dag_run ORDER BY id DESC LIMIT 1"
        states = dict(database.execute(f"SELECT task_id, state FROM task_instance WHERE run_id = ({last_run})"))
        events = [json.loads(extra) for (extra,) in database.execute("SELECT extra FROM asset_event ORDER BY id")]
    return Run(done.returncode == 0, done.stdout + done.stderr, states, events)


RECORDING_NOTIFIER = """
from pathlib import Path
from airflow.sdk import BaseNotifier

class Recorder(BaseNotifier):
    template_fields = ("text",)
    text = "{{ alert }}"

    def notify(self, context):
        with Path(__file__).with_name("alerts").open("a") as file:
            print(self.text, file=file)

recorder = Recorder()
"""


def notifying(folder):
    """The settings and environment with which alerts go to the file `alerts`."""
    (folder / "recording.py").write_text(RECORDING_NOTIFIER)
    return {"notifier": "recording:recorder"}, {"PYTHONPATH": str(folder)}
