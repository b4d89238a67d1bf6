"""Files on a mounted file system."""

import errno
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from cmspop.storage.entry import Entry


def local_path(path: str) -> Path:
    return Path(_without_scheme(path))


def _without_scheme(path: str) -> str:
    """A page lists and opens thousands of files, and a `Path` for each would take a tenth of its time."""
    return path.removeprefix("file://").removeprefix("file:") or "."


class LocalFiles:
    def list_folder(self, path: str) -> list[Entry]:
        entries = []
        with os.scandir(_without_scheme(path)) as children:
            for child in children:
                try:
                    status = child.stat()
                except FileNotFoundError:
                    if child.is_symlink():
                        raise OSError(f"{child.path} is a link to nothing") from None
                    continue  # Renamed by another process since the listing.
                modified_ms = status.st_mtime_ns // 1_000_000
                entries.append(Entry(f"{path}/{child.name}", status.st_size, modified_ms, child.is_dir()))
        return entries

    def is_folder(self, path: str) -> bool:
        return local_path(path).is_dir()

    def is_open(self, path: str) -> bool:
        return False

    def open(self, path: str) -> BinaryIO:
        return open(_without_scheme(path), "rb")  # noqa: PTH123

    def write(self, path: str, pieces: Iterable[bytes], private: bool) -> None:
        local_path(path).parent.mkdir(parents=True, exist_ok=True)
        with open(local_path(path), "wb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())

    def rename(self, source: str, target: str, overwrite: bool) -> None:
        if not overwrite and local_path(target).exists():
            raise FileExistsError(errno.EEXIST, "File exists", target)
        try:
            local_path(source).replace(local_path(target))
        except OSError as error:
            if error.errno == errno.ENOTEMPTY:
                raise FileExistsError(errno.EEXIST, "File exists", target) from None
            raise

    def remove(self, path: str) -> None:
        place = local_path(path)
        with suppress(FileNotFoundError):
            if place.is_dir() and not place.is_symlink():
                shutil.rmtree(place)
            else:
                place.unlink()
