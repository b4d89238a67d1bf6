"""Notes on the DBS dumps that a job found incomplete, so that sensors and `status` pass over them too."""

import logging
from collections.abc import Callable
from contextlib import suppress

from cmspop.archive.folders import Inputs
from cmspop.errors import DataError, NotReadyError, describe_error
from cmspop.settings import Settings
from cmspop.storage import Entry, records

log = logging.getLogger(__name__)
MAIN_OUTPUT = "cms/cms-popularity/agg"  # Under the root. The archive itself is not ours to write in.


def in_main_output(settings: Settings, name: str) -> str:
    """Where all pipelines keep what they found out about the archive."""
    return f"{settings.folder(settings.output_dir, MAIN_OUTPUT)}/{name}"


class IncompleteDumpError(NotReadyError):
    """Only reading a dump shows this."""

    def __init__(self, message: str, tables: Inputs) -> None:
        super().__init__(message)
        self.tables = tables


class _Note(records.Record, kw_only=True):
    message: str
    tables: Inputs  # The note stands until one of these changes.


class IncompleteDumps:
    def __init__(self, settings: Settings, list_folder: Callable[[str], list[Entry]]) -> None:
        self._settings, self._list_folder = settings, list_folder
        self._notes: dict[str, _Note | None] = {}

    def add(self, error: IncompleteDumpError) -> None:
        path = self._path(error.tables)
        self._notes[path] = note = _Note(message=str(error), tables=error.tables)
        try:
            records.save(self._settings.storage, path, note)
        except OSError as refusal:  # A trial with `--fout` may have no right to write there.
            log.warning("The next run will read this incomplete dump again: %s", describe_error(refusal))

    def check(self, dump: Inputs) -> None:
        """Raises `NotReadyError` for a dump that is known to be incomplete."""
        if (path := self._path(dump)) not in self._notes:
            self._notes[path] = None
            with suppress(DataError, PermissionError):  # The next job finds it out again.
                if any(entry.path == path for entry in self._list_folder(path.rpartition("/")[0])):
                    self._notes[path] = records.load(self._settings.storage, path, _Note)
        if (note := self._notes[path]) and all(old.has_same_files(dump[name]) for name, old in note.tables.items()):
            raise NotReadyError(note.message)

    def _path(self, dump: Inputs) -> str:
        folder = in_main_output(self._settings, "_incomplete_dumps")
        return f"{folder}/{self._settings.inst}-{dump['FILES'].taken or 'current'}.json"
