"""Setting the demo up in a folder, and running every DAG on it."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cmspop import progress
from cmspop.days import ONE_DAY, days_ending, today
from cmspop.demo import production_tasks
from cmspop.demo.archive import write_archive
from cmspop.demo.history import count_history
from cmspop.demo.local_airflow import LocalAirflow
from cmspop.demo.web_ui import PASSWORD_FILE, USER
from cmspop.errors import CmspopError
from cmspop.settings import Settings, load_settings

DAYS = 5
_DAG_IDS = ("cms_popularity", "cms_phedex", "cms_dbs_condor", "cms_phedex_yearly", "cms_reports", "production_tasks")
_MARKER = ".cmspop-demo"


@dataclass(frozen=True)
class Demo:
    settings: Settings
    airflow: LocalAirflow
    days: list[date]


def set_up(folder: Path, present: bool, url: str, changes: Mapping[str, object] | None = None) -> Demo:
    _make_empty(folder)
    days = days_ending(today() - ONE_DAY if present else date(2017, 2, 1), DAYS)
    airflow = LocalAirflow(folder / "airflow", folder / "settings.json")
    content = {
        "root": str(folder),
        "credentials": f"file://{folder}/monit.jsonl",
        "retired": {"crab": "2022-01-31"},
        "phedex_local_dir": str(folder / "phedex"),
        "reports": {"cold_days": DAYS},
        "tasks": {"source": f"sqlite:///{folder}/production.db", "target": str(folder / "tasks.jsonl")},
        "airflow": {
            "url": url,
            "first_day": str(days[0]) if present else None,  # From 2017, unpausing would start years of runs.
            "username": USER,
            "password_file": str(airflow.home / PASSWORD_FILE),
            "poke_seconds": 10,
            "retries": 0,
        },
    }
    airflow.settings_file.write_text(json.dumps({**content, **(changes or {})}, indent=2) + "\n")
    settings = load_settings(str(airflow.settings_file))
    with progress.step("Writing a small archive"):
        write_archive(settings, days)
        production_tasks.write_source(folder / "production.db", days)
    return Demo(settings, airflow, days)


def _make_empty(folder: Path) -> None:
    if (folder / _MARKER).exists():
        shutil.rmtree(folder)
    elif folder.exists() and any(folder.iterdir()):
        raise CmspopError(f"{folder} holds files that are not the demo's: give an empty folder with `--root`")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()


def run_dags(demo: Demo) -> None:
    count_history(demo.settings, demo.days[:-1])
    with progress.step("Setting up Airflow"):
        demo.airflow.create()
    with progress.step(f"Running {len(_DAG_IDS)} DAGs for {demo.days[-1]}, which takes a minute or two"):
        demo.airflow.run_dags(_DAG_IDS, demo.days[-1])
