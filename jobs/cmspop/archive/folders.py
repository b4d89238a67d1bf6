"""What makes an input folder ready."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date

import msgspec

from cmspop.archive.formats import is_plain
from cmspop.errors import CmspopError, NotReadyError
from cmspop.settings import Settings
from cmspop.storage import Entry, Storage

SQOOP = "project/awg/cms"
MONIT = "project/monitoring/archive"
_UNFINISHED = ("._COPYING_", ".tmp")  # As `hdfs dfs -put` and Flume name a file until they close it.


class Input(msgspec.Struct, frozen=True, omit_defaults=True):
    """A folder's files, as they were listed before reading."""

    folder: str
    files: tuple[Entry, ...]
    taken: date | None = None  # The date in the name of a dump or snapshot.
    lists_all: bool = False  # Summaries of version 1 list only the folder's own `part-*` files.

    @property
    def name(self) -> str:
        return self.folder.rpartition("/")[2]

    def is_at(self, folder: str) -> bool:
        """Whether that is the same generation and day, or the same dump, under whatever root."""
        return self.folder.split("/")[-5:] == folder.split("/")[-5:]

    def by_name(self) -> dict[str, Entry]:
        """By their paths within the folder."""
        return {file.path.removeprefix(f"{self.folder}/"): file for file in self.files}

    def changed_in(self, now: "Input") -> list[str]:
        """The names that are new or changed. In another folder times are ignored, because copying resets them."""
        if self.files == now.files and self.folder == now.folder:
            return []
        known = self.by_name()

        def is_known(name: str, file: Entry) -> bool:
            if (old := known.get(name)) is None:
                return not self.lists_all and not re.fullmatch("part-[^/]*", name)
            return old == file or (old.path != file.path and old.size == file.size)

        return [name for name, file in now.by_name().items() if not is_known(name, file)]

    def has_same_files(self, now: "Input") -> bool:
        return len(self.files) == len(now.files) and not self.changed_in(now)


Inputs = dict[str, Input]


class AbsentError(NotReadyError):
    """The folder does not exist, or holds nothing at all."""


def list_files(storage: Storage, folder: str) -> Input:
    """Whether or not they are finished."""
    return Input(folder, _data_files(list(_entries_under(storage, folder))), lists_all=True)


def list_input(storage: Storage, folder: str, taken: date | None = None) -> Input:
    if not (entries := list(_entries_under(storage, folder))):
        raise AbsentError(f"{folder} is absent")
    files = _data_files(entries)
    unfinished = [entry for entry in entries if entry.name == "_temporary"]
    unfinished += [file for file in files if file.name.endswith(_UNFINISHED) or storage.is_open(file)]
    if unfinished:
        raise NotReadyError(f"{folder} is still being written ({unfinished[0].name})")
    if not any(file.size for file in files):
        raise NotReadyError(f"{folder} is empty: {files[0].name + ' has 0 bytes' if files else 'it has no file'}")
    return Input(folder, files, taken, lists_all=True)


def _entries_under(storage: Storage, folder: str) -> Iterator[Entry]:
    for entry in storage.list_folder(folder):
        yield entry
        if entry.is_folder and not _is_hidden(entry):
            yield from _entries_under(storage, entry.path)


def _is_hidden(entry: Entry) -> bool:
    return entry.name.startswith(("_", ".")) or entry.path.endswith(".crc")


def _data_files(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    return tuple(entry for entry in entries if not entry.is_folder and not _is_hidden(entry))


def missing_part(files: Sequence[Entry]) -> str | None:
    """The path of the first gap in Sqoop's numbers. Spark's numbers may have gaps, where a task had no records."""
    numbered = {int(found[1]): file for file in files if (found := re.match(r"part-m-(\d+)", file.name))}
    if (gap := next((number for number in range(len(numbered)) if number not in numbered), None)) is None:
        return None
    return f"{numbered[max(numbered)].path.rpartition('/')[0]}/part-m-{gap:05}"


def list_dump(storage: Storage, folder: str, taken: date | None = None) -> Input:
    """A table that Sqoop dumped. With a part lost, the files in that part would look unread."""
    try:
        dump = list_input(storage, folder, taken)
    except PermissionError:
        raise NotReadyError(f"{folder} cannot be read yet: a dump is opened to others after its last table") from None
    lost = [f"{gap.rpartition('/')[2]} is missing"] if (gap := missing_part(dump.files)) else []
    lost += [f"{file.name} is empty" for file in dump.files if not file.size and not is_plain(file.path)]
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
