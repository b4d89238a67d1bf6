"""One place to ask for a day's inputs by name."""

from collections.abc import Sequence
from datetime import date

from cmspop.archive.catalogues import FILE_TABLES, Catalogues
from cmspop.archive.folders import AbsentError, Inputs
from cmspop.archive.streams import days_of, find_stream, retirement_hint
from cmspop.errors import NotReadyError
from cmspop.settings import Settings

_DBS_TABLES = {
    "dbs_files": FILE_TABLES,
    "dbs_datasets": (
        "DATASETS",
        "ACQUISITION_ERAS",
        "DATASET_OUTPUT_MOD_CONFIGS",
        "OUTPUT_MODULE_CONFIGS",
        "RELEASE_VERSIONS",
    ),
}


class Finder:
    """A need is a stream's name, `replicas`, `dbs_files` or `dbs_datasets`. Make a new finder to see new dumps."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._catalogues = Catalogues(settings)
        self._days: dict[str, list[date]] = {}

    def find(self, needs: Sequence[str], day: date) -> Inputs:
        """Raises `NotReadyError` with all that is missing."""
        inputs, missing = self.survey(needs, day)
        if missing:
            raise NotReadyError(f"{day} is not ready. " + "; ".join(missing.values()))
        return inputs

    def survey(self, needs: Sequence[str], day: date) -> tuple[Inputs, dict[str, str]]:
        """What is ready, and for each need that is not, the reason."""
        inputs: Inputs = {}
        missing = {}
        for need in needs:
            try:
                inputs |= self._find(need, day)
            except AbsentError as reason:
                missing[need] = f"{reason}{retirement_hint(self.settings, need, day, self.days_of(need))}"
            except NotReadyError as reason:
                missing[need] = str(reason)
        return inputs, missing

    def days_of(self, stream: str) -> list[date]:
        if stream not in self._days:
            self._days[stream] = days_of(self.settings, stream)
        return self._days[stream]

    def _find(self, need: str, day: date) -> Inputs:
        if need == "replicas":
            return self._catalogues.replicas(day)
        if need in _DBS_TABLES:
            return self._catalogues.dbs(day, _DBS_TABLES[need])
        return {need: find_stream(self.settings, need, day)}
