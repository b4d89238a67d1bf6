"""An Airflow of its own in one folder, which runs cmspop's DAGs on embedded Spark."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cmspop.errors import CmspopError
from cmspop.settings import CONFIG_VARIABLE


@dataclass(frozen=True)
class LocalAirflow:
    home: Path
    settings_file: Path

    @property
    def environment(self) -> dict[str, str]:
        # The user's own Airflow must not be reached through inherited variables: `dags test` deletes runs.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
        bundle = {"name": "cmspop", "classpath": "cmspop_airflow.bundle.CmspopBundle", "kwargs": {}}
        return inherited | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            CONFIG_VARIABLE: str(self.settings_file),
            "AIRFLOW_HOME": str(self.home),
            "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "local[*]"}),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps([bundle]),
        }

    def command(
        self, *arguments: str, environment: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [sys.executable, "-m", "airflow", *arguments],
            env=self.environment | dict(environment or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def check(self, name: str, *arguments: str) -> None:
        """Run an `airflow` command, keeping its output in `NAME.log`."""
        done = self.command(*arguments)
        log = self.home / f"{name}.log"
        log.write_text(done.stdout)
        if done.returncode:
            raise CmspopError(f"`airflow {' '.join(arguments)}` failed: see {log}")

    def create(self) -> None:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)  # It will hold the web UI's password.
        self.check("migrate", "db", "migrate")

    def run_dag(self, dag_id: str, day: date) -> None:
        self.check(dag_id, "dags", "test", dag_id, str(day))
