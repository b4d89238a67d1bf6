"""A local folder of Parquet files that can all be made again, so it is safe to delete at any time.

A file is `SHELF/NAME.CHECKSUM.parquet`. It is written whole under another name, never changed, and refers to no other
file. So writers need no lock: the worst that a second writer or a kill can cost is work.
"""

import hashlib
import io
import logging
import os
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import polars as pl
import xxhash

from cmspop.errors import describe_error
from cmspop.settings import Settings
from cmspop.settings.local_disk import on_local_disk, yearly_folder
from cmspop.storage import LOCAL

FORMAT_VERSION = 2
UNUSED_DAYS = 60
_DAY_SECONDS = 24 * 3600
_NOTE = "cmspop"
log = logging.getLogger(__name__)


class Cache:
    def __init__(self, settings: Settings) -> None:
        local, chosen = yearly_folder(settings), settings.reports.cache_dir
        home = on_local_disk(chosen, "the setting `reports.cache_dir`") if chosen else local / ".history"
        self._folder = home / f"v{FORMAT_VERSION}"
        self._is_pruned = self._has_warned = False
        with suppress(OSError):  # They may be another user's.
            _remove_version_1(local, home)

    def load(self, shelf: str, name: str) -> tuple[pl.LazyFrame, str] | None:
        """The frame and its note, unless the entry is absent or damaged. The frame outlives its file."""
        for path in self._files(shelf, name):
            with suppress(OSError):
                if entry := _open_if_whole(path, _stamp_as_used(path)):
                    return entry
        return None

    def save(
        self, shelf: str, name: str, frame: pl.DataFrame, note: str, group_rows: int | None, private: bool = False
    ) -> pl.LazyFrame:
        """Returns the frame, compressed. A cache that cannot be written only makes the next run slow."""
        buffer = io.BytesIO()
        frame.write_parquet(buffer, compression_level=1, row_group_size=group_rows, metadata={_NOTE: note})
        content = buffer.getvalue()
        path = self._folder / shelf / f"{name}.{xxhash.xxh3_128_hexdigest(content)}.parquet"
        try:
            self._prune()
            outdated = set(self._files(shelf, name)) - {path}
            LOCAL.write_bytes(str(path), content, private=private)
            for old in outdated:
                old.unlink(missing_ok=True)
        except OSError as error:
            if not self._has_warned:
                remedy = "Name another folder in the setting `reports.cache_dir`"
                log.warning("Days will be parsed again next time: %s. %s", describe_error(error), remedy)
            self._has_warned = True
        return pl.scan_parquet(content)

    def _files(self, shelf: str, name: str) -> list[Path]:
        try:
            names = os.listdir(folder := self._folder / shelf)  # noqa: PTH208 (`glob` takes ten times as long.)
        except OSError:
            return []
        return [folder / each for each in names if each.startswith(f"{name}.")]

    def _prune(self) -> None:
        if self._is_pruned:
            return
        self._is_pruned = True
        for path in self._folder.glob("*/*"):
            kept_days = UNUSED_DAYS if path.suffix == ".parquet" else 1  # Else it is a draft.
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > kept_days * _DAY_SECONDS:
                    path.unlink()
                    path.parent.rmdir()


def _stamp_as_used(path: Path) -> tuple[int, int, int]:
    """Keeps the file from being pruned. The result changes whenever the file does."""
    if time.time() - path.stat().st_mtime > _DAY_SECONDS:
        with suppress(OSError):
            os.utime(path)
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


@lru_cache(maxsize=200)  # A frame holds its file open, so the web server's requests share them.
def _open_if_whole(path: Path, stamp: tuple[int, int, int]) -> tuple[pl.LazyFrame, str] | None:
    with path.open("rb") as file:
        if path.suffixes[0] != f".{hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()}":
            return None
        file.seek(0)
        return pl.scan_parquet(file), pl.read_parquet_metadata(file)[_NOTE]


def _remove_version_1(local: Path, home: Path) -> None:
    """Only by the names that it used, since a user chose these folders and `.cache` is a common name."""
    if days := list((local / ".cache").glob(f"{'[0-9]' * 8}.rows")):
        for path in [*(local / ".cache" / name for name in ("index.json", "replicas.parquet", "spill")), *days]:
            LOCAL.remove(str(path))
    for old in (local / ".reports/v1", home / "v1"):
        if old.is_dir():
            for name in ("accesses", "copies", "events", "pileup", "replicas"):
                LOCAL.remove(str(old / name))
    for emptied in (*[local / ".cache"] * bool(days), local / ".reports/v1", local / ".reports", home / "v1"):
        with suppress(OSError):
            emptied.rmdir()
