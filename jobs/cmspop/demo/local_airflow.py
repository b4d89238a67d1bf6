"""An Airflow of its own in one folder, which runs cmspop's DAGs on embedded Spark."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from cmspop.errors import CmspopError
from cmspop.settings import CONFIG_VARIABLE


@dataclass(frozen=True)
class LocalAirflow:
    home: Path
    settings_file: Path

    @property
    def environment(self) -> dict[str, str]:
        # The user's own Airflow must not be reached through inherited variables.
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

    def create(self) -> None:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)  # It will hold the web UI's password.
        self.run("migrate.log", "airflow", "db", "migrate")

    def run(self, log_name: str, *module_and_arguments: str, **variables: str) -> None:
        with (log := self.home / log_name).open("w") as output:
            command = [sys.executable, "-m", *module_and_arguments]
            if subprocess.run(command, env=self.environment | variables, stdout=output, stderr=output).returncode:
                raise CmspopError(f"Airflow failed: see {log}")
