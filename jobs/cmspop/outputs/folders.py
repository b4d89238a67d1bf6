"""Numbered folders, `X/Y/Z/N`, on a mounted file system or a WebDAV server.

Beside the numbered folders lie `.incoming`, for uploads under way, and `.series`. The latter holds empty folders
whose names are the record (`format-1`, `ledger-ID`, `complete-N-FILES`), since a name is never half written.
"""

import os
import re
import shutil
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from cmspop.errors import DataError
from cmspop.outputs.model import FORMAT_VERSION, Dataset, LocalFile, Place, Series, check_format, counted_elsewhere
from cmspop.outputs.transfer import Files, transfer
from cmspop.storage import LOCAL

_PARALLEL_FILES = 4


class Tree(Files, Protocol):
    unsafe_characters: str

    def make_folder(self, path: str) -> None:
        """With its parents, unless it exists."""

    def list_folder(self, path: str) -> dict[str, int | None]:
        """Each file's size, and None for a folder. Empty if there is no such folder."""


class LocalTree:
    unsafe_characters = ""

    def make_folder(self, path: str) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)

    def list_folder(self, path: str) -> dict[str, int | None]:
        return {entry.name: None if entry.is_folder else entry.size for entry in LOCAL.list_folder(path)}

    def size(self, path: str) -> int | None:
        try:
            return Path(path).stat().st_size
        except FileNotFoundError:
            return None

    def has_content(self, path: str, file: LocalFile) -> bool:
        return LocalFile.read(Path(path)).fingerprint == file.fingerprint

    def upload(self, source: Path, path: str) -> None:
        shutil.copyfile(source, path)
        with Path(path).open("r+b") as copy:
            os.fsync(copy)

    rename = staticmethod(LOCAL.rename)
    remove = staticmethod(LOCAL.remove)


class FolderStore:
    def __init__(self, url: str, tree: Tree, path: str) -> None:
        """`path` is where `url` lies in `tree`."""
        self._url, self._tree, self._path = url, tree, path
        self._check_name(path)

    def _home(self, series: Series) -> str:
        return f"{self._path}/{series.workflow}/{series.stage}/{series.pattern}"

    def _numbers(self, path: str) -> list[int]:
        entries = self._tree.list_folder(path).items()
        return sorted(int(name) for name, size in entries if size is None and re.fullmatch("0|[1-9][0-9]*", name))

    def _record(self, series: Series) -> set[str]:
        record = set(self._tree.list_folder(f"{self._home(series)}/.series"))
        for name in record:
            if version := re.fullmatch("format-([0-9]+)", name):
                check_format(int(version[1]), str(series))
        return record

    def claim(self, series: Series, ledger_id: str, is_known: bool) -> None:
        home, ours = self._home(series), f"ledger-{ledger_id}"
        # Looked at before the record, which a put that starts the series meanwhile writes first.
        has_strange_folders = not is_known and self._numbers(home)
        record = self._record(series)
        if not record and not has_strange_folders:
            draft = f"{home}/.incoming/{uuid.uuid4().hex}"
            for name in (f"format-{FORMAT_VERSION}", ours):
                self._tree.make_folder(f"{draft}/{name}")
            with suppress(FileExistsError):
                self._tree.rename(draft, f"{home}/.series")
            self._tree.remove(draft)
            record = self._record(series)
        if ours not in record:
            raise counted_elsewhere(series)

    def check(self, files: Sequence[LocalFile]) -> None:
        for file in files:
            self._check_name(file.name)

    def _check_name(self, name: str) -> None:
        if unsafe := sorted(set(name) & set(self._tree.unsafe_characters)):
            raise DataError(f"{name} cannot be stored at {self._url}, as servers misread a `{unsafe[0]}` in a name")

    def create(self, series: Series, number: int, ledger_id: str) -> None:
        self._tree.make_folder(f"{self._home(series)}/{number}")

    def contents(self, series: Series, number: int) -> dict[str, int]:
        entries = self._tree.list_folder(f"{self._home(series)}/{number}")
        return {name: size for name, size in entries.items() if size is not None}

    def missing(self, series: Series, number: int, places: Sequence[Place]) -> list[Place]:
        folder = f"{self._home(series)}/{number}"
        return [place for place in places if self._tree.size(f"{folder}/{place.file.name}") != place.file.size]

    def store(self, series: Series, number: int, places: Sequence[Place]) -> None:
        home = self._home(series)
        self._tree.make_folder(f"{home}/.incoming")

        def store_one(place: Place) -> None:
            transfer(self._tree, place, f"{home}/.incoming/", f"{home}/{number}/{place.file.name}")

        with ThreadPoolExecutor(_PARALLEL_FILES) as pool:
            list(pool.map(store_one, places))

    def datasets(self, workflow: int) -> list[Dataset]:
        found = []
        for stage in self._numbers(f"{self._path}/{workflow}"):
            for pattern in self._numbers(f"{self._path}/{workflow}/{stage}"):
                series = Series(self._url, "", workflow, stage, pattern)
                record = self._record(series)
                for number in self._numbers(self._home(series)):
                    files = len(self.contents(series, number))
                    found.append(Dataset(series, number, files, _completion(number, files) in record))
        return found

    def complete(self, series: Series, datasets: Sequence[Dataset]) -> None:
        self._tree.remove(f"{self._home(series)}/.incoming")
        for dataset in datasets:
            self._tree.make_folder(f"{self._home(series)}/.series/{_completion(dataset.number, dataset.files)}")


def _completion(number: int, files: int) -> str:
    """With the count, so that a folder that has since lost files is not shown as complete."""
    return f"complete-{number}-{files}"
