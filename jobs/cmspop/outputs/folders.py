"""Numbered folders, `X/Y/Z/N`, on a mounted file system or a WebDAV server.

Beside the numbered folders lie `.incoming`, for uploads under way, and `.series`. The latter holds markers:
empty folders named `format-1`, `ledger-ID` or `complete-N-FILES`. Unlike a file, a name is never half written.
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
from cmspop.outputs.model import Dataset, LocalFile, Place, Series, check_format, counted_elsewhere, fingerprint_of
from cmspop.outputs.transfer import Files, transfer
from cmspop.storage import LOCAL

_FORMAT_VERSION = 1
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
        # The time of the file is ignored, because a simultaneous put may replace it with an equal one.
        return fingerprint_of(Path(path)) == file.fingerprint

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

    def _series_folder(self, series: Series) -> str:
        return f"{self._path}/{series.workflow}/{series.stage}/{series.pattern}"

    def _numbers(self, path: str) -> list[int]:
        entries = self._tree.list_folder(path).items()
        return sorted(int(name) for name, size in entries if size is None and re.fullmatch("0|[1-9][0-9]*", name))

    def _markers(self, series: Series) -> set[str]:
        markers = set(self._tree.list_folder(f"{self._series_folder(series)}/.series"))
        for name in markers:
            if version := re.fullmatch("format-([0-9]+)", name):
                check_format(int(version[1]), _FORMAT_VERSION, str(series))
        return markers

    def claim(self, series: Series, ledger_id: str, is_known: bool) -> None:
        folder, ours = self._series_folder(series), f"ledger-{ledger_id}"
        # Listed before the markers: a put that starts the series meanwhile writes its markers first.
        has_foreign_folders = not is_known and self._numbers(folder)
        markers = self._markers(series)
        if not markers and not has_foreign_folders:
            draft = f"{folder}/.incoming/{uuid.uuid4().hex}"
            for name in (f"format-{_FORMAT_VERSION}", ours):
                self._tree.make_folder(f"{draft}/{name}")
            with suppress(FileExistsError):
                self._tree.rename(draft, f"{folder}/.series")
            self._tree.remove(draft)
            markers = self._markers(series)
        if ours not in markers:
            raise counted_elsewhere(series)

    def check(self, series: Series, files: Sequence[LocalFile]) -> None:
        for file in files:
            self._check_name(file.name)

    def _check_name(self, name: str) -> None:
        if unsafe := sorted(set(name) & set(self._tree.unsafe_characters)):
            raise DataError(f"{name} cannot be stored at {self._url}, as servers misread a `{unsafe[0]}` in a name")

    def create(self, series: Series, number: int, ledger_id: str) -> None:
        self._tree.make_folder(f"{self._series_folder(series)}/{number}")

    def contents(self, series: Series, number: int) -> dict[str, int]:
        entries = self._tree.list_folder(f"{self._series_folder(series)}/{number}")
        return {name: size for name, size in entries.items() if size is not None}

    verified_contents = contents

    def missing(self, series: Series, number: int, places: Sequence[Place]) -> list[Place]:
        folder = f"{self._series_folder(series)}/{number}"
        return [place for place in places if self._tree.size(f"{folder}/{place.file.name}") != place.file.size]

    def store(self, series: Series, number: int, places: Sequence[Place]) -> None:
        folder = self._series_folder(series)
        self._tree.make_folder(f"{folder}/.incoming")

        def store_one(place: Place) -> None:
            transfer(self._tree, place, f"{folder}/.incoming/", f"{folder}/{number}/{place.file.name}")

        with ThreadPoolExecutor(_PARALLEL_FILES) as pool:
            list(pool.map(store_one, places))

    def datasets(self, workflow: int) -> list[Dataset]:
        found = []
        for stage in self._numbers(f"{self._path}/{workflow}"):
            for pattern in self._numbers(f"{self._path}/{workflow}/{stage}"):
                series = Series(self._url, "", workflow, stage, pattern)
                markers = self._markers(series)
                for number in self._numbers(self._series_folder(series)):
                    files = len(self.contents(series, number))
                    found.append(Dataset(series, number, files, _completion(number, files) in markers))
        return found

    def complete(self, series: Series, datasets: Sequence[Dataset]) -> None:
        self._tree.remove(f"{self._series_folder(series)}/.incoming")
        for dataset in datasets:
            self._tree.make_folder(
                f"{self._series_folder(series)}/.series/{_completion(dataset.number, dataset.files)}"
            )


def _completion(number: int, files: int) -> str:
    """With the count, so that a folder that has since lost files is not shown as complete."""
    return f"complete-{number}-{files}"
