"""What makes an input folder ready."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

import msgspec

from cmspop.errors import CmspopError, NotReadyError
from cmspop.settings import Settings
from cmspop.storage import LOCAL, Entry, is_local, local_path

SQOOP = "project/awg/cms"


class Input(msgspec.Struct, frozen=True, omit_defaults=True):
    """A folder's part files, as they were listed before reading."""

    folder: str
    files: tuple[Entry, ...]
    taken: date | None = None  # The date in the name of a dump or snapshot.

    @property
    def name(self) -> str:
        return self.folder.rpartition("/")[2]


Inputs = dict[str, Input]


class AbsentError(NotReadyError):
    """The folder does not exist, or holds nothing at all."""


def list_input(folder: str, taken: date | None = None) -> Input:
    entries = LOCAL.list_folder(folder)
    if not entries:
        raise AbsentError(f"{folder} is absent")
    if any(entry.name == "_temporary" or entry.name.endswith("._COPYING_") for entry in entries):
        raise NotReadyError(f"{folder} is still being written")
    parts = tuple(entry for entry in entries if entry.name.startswith("part-") and not entry.is_folder)
    if not any(part.size for part in parts):
        raise NotReadyError(f"{folder} is empty: no part file holds anything")
    return Input(folder, parts, taken)


def list_dump(folder: str, taken: date | None = None) -> Input:
    """A table that Sqoop dumped. With a part lost, the files in that part would look unread."""
    dump = list_input(folder, taken)
    # Sqoop numbers its parts without gaps, and even a compressed part with no rows has a header.
    numbers = {int(found[1]) for file in dump.files if (found := re.match(r"part-m-(\d+)", file.name))}
    lost = [f"part-m-{number:05} is missing" for number in range(len(numbers)) if number not in numbers]
    lost += [f"{file.name} is empty" for file in dump.files if not file.size and file.name.endswith((".gz", ".avro"))]
    if lost:
        raise NotReadyError(f"{folder} is incomplete: {lost[0]}")
    return dump


def check_root(settings: Settings, folder: str) -> None:
    """A mistyped or unmounted root must not look like data that is merely late."""
    root = settings.under_root("")
    if is_local(root) and folder.startswith(root) and not local_path(root).is_dir():
        raise CmspopError(f"the root {root} is not a folder: check `--root` or the setting `root`")


def day_folders_in(base: str) -> Iterator[tuple[date, str]]:
    """Each `YYYY/MM/DD` or `year=Y/month=M/day=D`, newest first, listing no more than it must."""
    for year, year_folder in _numbered(base):
        for month, month_folder in _numbered(year_folder):
            for day, folder in _numbered(month_folder):
                with suppress(ValueError):
                    yield date(year, month, day), folder


def _numbered(folder: str) -> list[tuple[int, str]]:
    names = ((entry.name.rpartition("=")[2], entry.path) for entry in LOCAL.list_folder(folder) if entry.is_folder)
    return sorted(((int(name), path) for name, path in names if name.isdecimal()), reverse=True)
