"""Getting one file to its name: whole or not at all, and never over another."""

from contextlib import suppress
from pathlib import Path
from typing import Protocol

import xxhash

from cmspop.outputs.model import LocalFile, Place


class Files(Protocol):
    """Files on some storage. Failures are `OSError`s that name the path."""

    def size(self, path: str) -> int | None:
        """None if there is no such file."""

    def has_content(self, path: str, file: LocalFile) -> bool: ...

    def upload(self, source: Path, path: str) -> None: ...

    def rename(self, source: str, target: str) -> None:
        """Raises `FileExistsError` if the target exists."""

    def remove(self, path: str) -> None:
        """Remove it if it exists."""


def transfer(files: Files, place: Place, draft_prefix: str, target: str) -> None:
    """Upload under a name that begins with `draft_prefix`, and rename that to `target`."""
    file = place.file
    drafts = draft_prefix + xxhash.xxh3_128_hexdigest(file.name.encode())  # A long name plus a prefix may not fit.
    draft = f"{drafts}.{place.attempt}"
    if place.attempt == 1 or not _is_there(files, file, target):
        try:
            try:
                files.upload(file.path, draft)
            finally:
                file.check_unchanged()  # A file that grows or shrinks can also make its upload fail.
            _check_arrival(files, file, draft)
            files.rename(draft, target)
            _check_arrival(files, file, target)  # A server may have misread the name.
        except Exception:
            with suppress(OSError):
                files.remove(draft)
            # Another put of the same file may have been first, and have removed our draft.
            if not _is_there(files, file, target):
                raise
    if not place.confirmed:
        for earlier in range(1, place.attempt):
            with suppress(OSError):  # A server may lock a draft that is still being written.
                files.remove(f"{drafts}.{earlier}")


def _check_arrival(files: Files, file: LocalFile, path: str) -> None:
    if (size := files.size(path)) != file.size:
        raise OSError(f"{file.path}: {size or 0} of {file.size} bytes arrived at {path}")


def _is_there(files: Files, file: LocalFile, target: str) -> bool:
    if (size := files.size(target)) is None:
        return False
    if size != file.size or not files.has_content(target, file):
        raise file.name_is_taken(target)
    return True
