"""What makes an input folder ready."""

from datetime import date

import msgspec

from cmspop import storage
from cmspop.errors import CmspopError, NotReadyError
from cmspop.settings import Settings


class Input(msgspec.Struct, frozen=True, omit_defaults=True):
    """A folder's part files, as they were listed before reading."""

    folder: str
    files: tuple[storage.Entry, ...]
    taken: date | None = None  # The date in the name of a dump or snapshot.

    @property
    def name(self) -> str:
        return self.folder.rpartition("/")[2]


Inputs = dict[str, Input]


class AbsentError(NotReadyError):
    """The folder does not exist, or holds nothing at all."""


def list_input(folder: str, taken: date | None = None) -> Input:
    entries = storage.list_folder(folder)
    if not entries:
        raise AbsentError(f"{folder} is absent")
    if any(entry.name == "_temporary" or entry.name.endswith("._COPYING_") for entry in entries):
        raise NotReadyError(f"{folder} is still being written")
    parts = tuple(entry for entry in entries if entry.name.startswith("part-") and not entry.is_folder)
    if not any(part.size for part in parts):
        raise NotReadyError(f"{folder} is empty: no part file holds anything")
    return Input(folder, parts, taken)


def check_root(settings: Settings, folder: str) -> None:
    """A mistyped or unmounted root must not look like data that is merely late."""
    root = settings.under_root("")
    if storage.is_local(root) and folder.startswith(root) and not storage.local_path(root).is_dir():
        raise CmspopError(f"the root {root} is not a folder: check `--root` or the setting `root`")
