"""The DAG that the manual shows, run by Airflow."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.outputs.support import configure, folders_in, make_files, numbered
from tests.support.commands import BIN, cmspop

MANUAL = Path(__file__).parents[2] / "docs/outputs.md"


@pytest.mark.services
def test_the_dag_of_the_manual_stores_finishes_and_does_not_retry_a_conflict(tmp_path):
    (example,) = [code for code in re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S) if "DAG(" in code]
    (dags := tmp_path / "airflow/dags").mkdir(parents=True)
    (dags / "skim.py").write_text(example.replace("/data/skim", str(tmp_path)))
    job = make_files(tmp_path / "2024-02-29", numbered(3))
    environment = os.environ | {
        "AIRFLOW_HOME": str(dags.parent),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "CMSPOP_CONFIG": configure(tmp_path, max_files=2),
    }

    def airflow(*arguments):
        return subprocess.run([BIN / "airflow", *arguments], env=environment, capture_output=True, text=True)

    assert airflow("db", "migrate").returncode == 0
    run = airflow("dags", "test", "skim", "2024-02-29")
    assert run.returncode == 0, run.stdout + run.stderr
    assert folders_in(tmp_path / "cms/outputs/20240229/1/1") == {1: numbered(2), 2: numbered(1, start=2)}
    listing = cmspop("outputs", "list", "--workflow", 20240229, "--json", env=environment).stdout
    assert [dataset["complete"] for dataset in json.loads(listing)] == [True, True]

    (job / numbered(1)[0]).write_text("other")
    run = airflow("dags", "test", "skim", "2024-02-29")
    assert run.returncode != 0
    assert (run.stdout + run.stderr).count("Storing files in") == 1
    assert "taken by other content" in run.stdout + run.stderr
