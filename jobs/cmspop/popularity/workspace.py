"""Where one DAG run keeps its intermediate results, so that a failed task can be retried alone."""

import time
from dataclasses import dataclass
from datetime import date

import xxhash

from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings

KEPT_DAYS = 7


@dataclass(frozen=True)
class Workspace:
    settings: Settings
    day: date
    run_id: str

    @property
    def _all_runs(self) -> str:
        return f"{POPULARITY.output(self.settings)}/_work"

    @property
    def folder(self) -> str:
        # Hashed, because a run's id is free text.
        return f"{self._all_runs}/{self.day:%Y%m%d}-{xxhash.xxh3_64_hexdigest(self.run_id.encode())}"

    def remove(self) -> None:
        """Also what failed runs left behind and nobody came back to retry."""
        self.settings.storage.remove(self.folder)
        for run in self.settings.storage.list_folder(self._all_runs):
            if time.time() - run.modified_ms / 1000 > KEPT_DAYS * 86400:
                self.settings.storage.remove(run.path)
