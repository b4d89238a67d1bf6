"""What makes an input folder ready."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date

import msgspec

from cmspop.errors import CmspopError, NotReadyError
from cmspop.settings import Settings
from cmspop.storage import Entry, Storage

SQOOP = "project/awg/cms"
MONIT = "project/monitoring/archive"


class Input(msgspec.Struct, frozen=True, omit_defaults=True):
    """A folder's part files, as they were listed before reading."""

    folder: str
    files: tuple[Entry, ...]
    taken: date | None = None  # The date in the name of a dump or snapshot.

    @property
    def name(self) -> str:
        return self.folder.rpartition("/")[2]

    def unknown_among(self, files: Iterable[Entry]) -> list[Entry]:
        """The files that are new or changed. In another folder times are ignored, because copying resets them."""
        known = {file.name: file for file in self.files}

        def is_known(file: Entry) -> bool:
            old = known.get(file.name)
            return old is not None and (old == file or (old.path != file.path and old.size == file.size))

        return [file for file in files if not is_known(file)]

    def has_same_files(self, other: "Input") -> bool:
        return len(self.files) == len(other.files) and not self.unknown_among(other.files)


Inputs = dict[str, Input]


class AbsentError(NotReadyError):
    """The folder does not exist, or holds nothing at all."""


def data_files(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    return tuple(entry for entry in entries if entry.name.startswith("part-") and not entry.is_folder)


def list_input(storage: Storage, folder: str, taken: date | None = None) -> Input:
    entries = storage.list_folder(folder)
    if not entries:
        raise AbsentError(f"{folder} is absent")
    parts = data_files(entries)
    is_marked = any(entry.name == "_temporary" or entry.name.endswith("._COPYING_") for entry in entries)
    if is_marked or any(map(storage.is_open, parts)):
        raise NotReadyError(f"{folder} is still being written")
    if not any(part.size for part in parts):
        raise NotReadyError(f"{folder} is empty: no part file holds anything")
    return Input(folder, parts, taken)


def list_dump(storage: Storage, folder: str, taken: date | None = None) -> Input:
    """A table that Sqoop dumped. With a part lost, the files in that part would look unread."""
    try:
        dump = list_input(storage, folder, taken)
    except PermissionError:
        raise NotReadyError(f"{folder} cannot be read yet: a dump is opened to others after its last table") from None
    # Sqoop numbers its parts without gaps, and even a compressed part with no rows has a header.
    numbers = {int(found[1]) for file in dump.files if (found := re.match(r"part-m-(\d+)", file.name))}
    lost = [f"part-m-{number:05} is missing" for number in range(len(numbers)) if number not in numbers]
    lost += [f"{file.name} is empty" for file in dump.files if not file.size and file.name.endswith((".gz", ".avro"))]
    if lost:
        raise NotReadyError(f"{folder} is incomplete: {lost[0]}")
    return dump


def check_root(settings: Settings) -> None:
    """A mistyped or unmounted root must not look like data that is merely late."""
    if not settings.storage.is_folder(root := settings.under_root("")):
        raise CmspopError(f"the root {root} is not a folder: check `--root` or the setting `root`")


def day_folders_in(base: str, list_folder: Callable[[str], list[Entry]]) -> Iterator[tuple[date, str]]:
    """Each `YYYY/MM/DD` or `year=Y/month=M/day=D`, newest first, listing no more than it must."""

    def numbered(folder: str) -> list[tuple[int, str]]:
        names = ((entry.name.rpartition("=")[2], entry.path) for entry in list_folder(folder) if entry.is_folder)
        return sorted(((int(name), path) for name, path in names if name.isdecimal()), reverse=True)

    for year, year_folder in numbered(base):
        for month, month_folder in numbered(year_folder):
            for day, folder in numbered(month_folder):
                with suppress(ValueError):
                    yield date(year, month, day), folder
