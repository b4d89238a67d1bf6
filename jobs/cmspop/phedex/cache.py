"""Days that have been parsed before, kept as integers so that the next run reads only what is new or changed.

`index.json` is written last and holds a checksum of every other file. Whatever does not match it, after a kill or
on a bad disk, is parsed again.
"""

import io
from collections.abc import Callable
from datetime import date
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from xxhash import xxh3_128_hexdigest

from cmspop.errors import CmspopError, DataError, writing
from cmspop.phedex.reading import DayRows, Reader
from cmspop.storage import LOCAL, records

_ROW_BYTES = 8 + 4


class _CachedDay(msgspec.Struct):
    fingerprint: str
    checksum: str


class _Index(records.Record):
    replicas_checksum: str = ""
    days: dict[date, _CachedDay] = {}


def _checksum(path: Path) -> str | None:
    return xxh3_128_hexdigest(path.read_bytes()) if path.exists() else None


def _load_index(path: Path) -> _Index:
    """A damaged index is an empty one. That of a newer cmspop is refused."""
    try:
        return records.load(LOCAL, str(path), _Index) or _Index()
    except UnicodeDecodeError:
        return _Index()
    except CmspopError as error:
        if isinstance(error, DataError):
            return _Index()
        raise CmspopError(f"{error}. It is safe to delete {path.parent}") from None


class DayCache:
    """The ids of the cached days refer to `reader.replicas`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._index_file, self._replicas_file = folder / "index.json", folder / "replicas.parquet"
        self._index = _load_index(self._index_file)
        if self._index.replicas_checksum == _checksum(self._replicas_file):
            self.reader = Reader(pl.read_parquet(self._replicas_file.read_bytes()))
        else:
            self.reader, self._index = Reader(), _Index()
        self._saved_replicas = len(self.reader.replicas)

    def _day_file(self, day: date) -> Path:
        return self._folder / f"{day:%Y%m%d}.rows"

    def holds(self, day: date, fingerprint: str) -> bool:
        cached = self._index.days.get(day)
        return bool(cached and cached.fingerprint == fingerprint and cached.checksum == _checksum(self._day_file(day)))

    def count_rows(self, day: date) -> int:
        return self._day_file(day).stat().st_size // _ROW_BYTES

    def get(self, day: date) -> DayRows:
        content, count = self._day_file(day).read_bytes(), self.count_rows(day)
        return DayRows(np.frombuffer(content, np.int32, offset=8 * count), np.frombuffer(content, np.int64, count))

    def put(self, day: date, fingerprint: str, rows: DayRows) -> None:
        content = rows.sizes.tobytes() + rows.ids.tobytes()
        with writing(self._folder):
            self._day_file(day).write_bytes(content)
        self._index.days[day] = _CachedDay(fingerprint, xxh3_128_hexdigest(content))

    def save(self, keep: Callable[[date], bool]) -> None:
        self._index.days = kept = {day: cached for day, cached in self._index.days.items() if keep(day)}
        for unwanted in set(self._folder.glob("*.rows")) - set(map(self._day_file, kept)):
            unwanted.unlink()
        if len(self.reader.replicas) > self._saved_replicas:
            self.reader.replicas.write_parquet(content := io.BytesIO())
            with writing(self._folder):
                self._replicas_file.write_bytes(content.getvalue())
            self._index.replicas_checksum = xxh3_128_hexdigest(content.getvalue())
        records.save(LOCAL, str(self._index_file), self._index)
