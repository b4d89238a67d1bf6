"""The demo's folder: an archive, its settings and an Airflow of its own."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cmspop import progress
from cmspop.days import ONE_DAY, days_ending, today
from cmspop.demo import production_tasks
from cmspop.demo.airflow_services import PASSWORD_FILE, USER
from cmspop.demo.archive import write_archive
from cmspop.demo.local_airflow import LocalAirflow
from cmspop.errors import CmspopError, DataError
from cmspop.settings import Settings, load_settings
from cmspop.storage import LOCAL, records

_MARKER = ".cmspop-demo"  # Empty until the DAGs have run.


class _Finished(records.Record):
    present: bool
    days: list[date]


@dataclass(frozen=True)
class Demo:
    folder: Path
    present: bool
    days: list[date]  # Those that the demo counts.

    @property
    def missed_day(self) -> date:
        """It has input and no output, and is left for the user to run."""
        return self.days[0] - ONE_DAY

    @property
    def airflow(self) -> LocalAirflow:
        return LocalAirflow(self.folder / "airflow", self.folder / "settings.json")

    @property
    def settings(self) -> Settings:
        return load_settings(str(self.airflow.settings_file))

    def serve_at(self, url: str) -> None:
        """Only the address changes, so that the user's own edits of the settings stay."""
        content = json.loads(self.airflow.settings_file.read_bytes())
        content["airflow"]["url"] = url
        self.airflow.settings_file.write_text(json.dumps(content, indent=2) + "\n")

    def mark_finished(self) -> None:
        records.save(LOCAL, str(self.folder / _MARKER), _Finished(self.present, self.days))


def finished_demo(folder: Path) -> Demo | None:
    try:
        finished = records.load(LOCAL, str(folder / _MARKER), _Finished)
    except DataError:
        return None
    demo = finished and Demo(folder, finished.present, finished.days)
    return demo if demo and demo.settings.root == str(folder) else None  # A moved one would show the old folder.


def set_up(folder: Path, present: bool, changes: Mapping[str, object] | None = None, day_count: int = 0) -> Demo:
    _make_empty(folder)
    day_count = day_count or (28 if present else 5)  # Today's archive has enough history for a replay.
    demo = Demo(folder, present, days_ending(today() - ONE_DAY if present else date(2017, 2, 1), day_count))
    content = {
        "root": str(folder),
        "credentials": f"file://{folder}/monit.jsonl",
        "retired": {"crab": "2022-01-31"},
        "phedex_local_dir": str(folder / "phedex"),
        "reports": {"cold_days": min(day_count, 14), "least_job_coverage": 0},
        "tasks": {"source": f"sqlite:///{folder}/production.db", "target": str(folder / "tasks.jsonl")},
        "airflow": {
            "first_day": str(demo.days[0]),
            "username": USER,
            "password_file": str(demo.airflow.home / PASSWORD_FILE),
            "poke_seconds": 10,
            "retries": 0,
        },
    }
    demo.airflow.settings_file.write_text(json.dumps({**content, **(changes or {})}, indent=2) + "\n")
    with progress.step("Writing a small archive"):
        write_archive(demo.settings, [demo.missed_day, *demo.days])
        production_tasks.write_source(folder / "production.db", demo.days)
    return demo


def _make_empty(folder: Path) -> None:
    if (folder / _MARKER).exists():
        shutil.rmtree(folder)
    elif folder.exists() and any(folder.iterdir()):
        raise CmspopError(f"{folder} holds files that are not the demo's: give an empty folder with `--root`")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
