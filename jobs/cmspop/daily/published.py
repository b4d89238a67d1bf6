"""A day of a pipeline's output, as it lies in storage."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache

import xxhash

from cmspop.archive.folders import day_folders_in
from cmspop.daily.pipeline import OutputTable, Pipeline
from cmspop.daily.summary import SUMMARY, Summary
from cmspop.settings import Settings
from cmspop.storage import Entry, Storage, records
from cmspop.storage.publishing import recover


@dataclass(frozen=True)
class PublishedDay:
    """It remembers what it has seen, so make a new one to see changes. `table` is by default the pipeline's first."""

    storage: Storage
    pipeline: Pipeline
    folders: Mapping[str, str]  # By table.
    _listings: dict[str, list[Entry]] = field(default_factory=dict, repr=False)
    _summaries: dict[str, Summary | None] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, settings: Settings, pipeline: Pipeline, day: date) -> "PublishedDay":
        folders = {table.name: pipeline.folder(settings, day, table.name) for table in pipeline.tables}
        return cls(settings.storage, pipeline, folders)

    def folder(self, table: str | None = None) -> str:
        return self.folders[table or self.pipeline.tables[0].name]

    def files(self, table: str | None = None) -> list[Entry]:
        if (folder := self.folder(table)) not in self._listings:
            self._listings[folder] = self.storage.list_folder(folder)
        return self._listings[folder]

    def parts(self, table: str | None = None) -> list[Entry]:
        return [file for file in self.files(table) if file.name.startswith("part-")]

    def summary(self, table: str | None = None) -> Summary | None:
        """None for a day that is absent or CMSSpark's. Raises `CmspopError` if the summary cannot be read."""
        if (folder := self.folder(table)) not in self._summaries:
            self._summaries[folder] = records.load(self.storage, f"{folder}/{SUMMARY}", Summary)
        return self._summaries[folder]

    @property
    def exists(self) -> bool:
        return bool(self.parts())

    @property
    def by_cmsspark(self) -> bool:
        """CMSSpark wrote neither a summary nor side files."""
        is_ours = any(file.name == SUMMARY or file.name.endswith(".parquet") for file in self.files())
        return self.pipeline.succeeds_cmsspark and self.exists and not is_ours

    def missing_streams(self, settings: Settings) -> list[str]:
        """The streams that the settings need and the day was counted without."""
        if not (summary := self.summary()):
            return []
        needed = self.pipeline.needed_streams(settings, summary.day)
        return [stream.name for stream in needed if stream.name not in {*summary.streams, *summary.inputs}]

    def damage(self) -> str | None:
        """How the files differ from what their summaries describe. None if they do not, or the day is not ours."""
        if not (first := self.summary()):
            return f"{self.folder()} has lost its {SUMMARY}" if self.exists and not self.by_cmsspark else None
        for table in self.pipeline.tables:
            summary = self.summary(table.name)
            if not summary or summary.run != first.run:  # A kill among the swaps of the tables leaves this.
                return f"{self.folder(table.name)} is not of the same run as {self.folder()}"
            if damage := self._damage_of(table, summary):
                return damage
        return None

    def _damage_of(self, table: OutputTable, summary: Summary) -> str | None:
        folder, parts = self.folder(table.name), tuple(self.parts(table.name))
        files = {file.name: file for file in self.files(table.name)}
        for name in (SUMMARY, *summary.sizes, *table.side_files):
            if name not in files:
                return f"{folder} has lost its {name}"
            if summary.sizes.get(name, files[name].size) != files[name].size:
                return f"{folder}/{name} has {files[name].size:,} bytes, but was written with {summary.sizes[name]:,}"
        # Reading every CSV would make `status` slow, so only one that was touched after its summary is read.
        is_suspect = len(parts) != 1 or parts[0].modified_ms > files[SUMMARY].modified_ms
        if is_suspect and _digest(self.storage, parts) != summary.digest:
            return f"the CSV in {folder} is not the one that its {SUMMARY} describes"
        return None

    def foreign_content(self, table: OutputTable) -> str | None:
        """What the table's folder holds, if that is not this pipeline's output. Raises as `summary` does."""
        if summary := self.summary(table.name):
            return None if summary.pipeline == self.pipeline.name else f"a day of cms_{summary.pipeline}"
        return self.foreign_file(table)

    def foreign_file(self, table: OutputTable) -> str | None:
        """The name of a file that neither this pipeline nor CMSSpark's like of it can have written."""
        visible = [file for file in self.files(table.name) if not file.name.startswith(("_", "."))]
        if strange := next((file for file in visible if file.is_folder or not file.name.startswith("part-")), None):
            return strange.name
        if not (part := next((file for file in visible if file.size), None)):
            return None
        with self.storage.open_file(part.path) as file:
            return None if re.match(table.starts_with, file.read(1000).decode("utf-8-sig", "replace")) else part.name

    def recover(self) -> None:
        """Undo what a killed run left half done."""
        for folder in self.folders.values():
            recover(self.storage, folder)
        self._listings.clear()
        self._summaries.clear()


def published_days(settings: Settings, pipeline: Pipeline) -> Iterator[date]:
    """The days that have output, newest first, listing no more than it must."""
    folders = day_folders_in(pipeline.table_folder(settings), settings.storage.list_folder)
    return (day for day, _ in folders if PublishedDay.of(settings, pipeline, day).exists)


@lru_cache(maxsize=4096)  # An entry holds its file's size and time, so a changed file is read again.
def _digest(storage: Storage, parts: tuple[Entry, ...]) -> str:
    digest = xxhash.xxh3_128()
    for part in parts:
        digest.update(storage.read_bytes(part.path))
    return digest.hexdigest()
