"""One MONIT document for each row of the daily table."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec
import xxhash

from cmspop.daily.published import PublishedDay
from cmspop.errors import DataError
from cmspop.popularity.layout import COLUMNS
from cmspop.settings.credentials import Destination

_NUMBERS = {"nacc": int, "distinct_users": int, "timestamp": int, "cpu_time": float}


@dataclass(frozen=True)
class DayCsv:
    """A day's CSV, held whole so that a rerun of the day cannot change it while it is being sent."""

    parts: dict[str, bytes]

    @classmethod
    def read(cls, day: PublishedDay) -> "DayCsv":
        return cls({part.path: day.storage.read_bytes(part.path) for part in day.parts()})

    @property
    def digest(self) -> str:
        digest = xxhash.xxh3_128()
        for content in self.parts.values():
            digest.update(content)
        return digest.hexdigest()

    def rows(self) -> Iterator[dict[str, Any]]:
        for path, content in self.parts.items():
            lines = csv.reader(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline=""))
            try:
                # CMSSpark named the last three columns otherwise.
                if tuple(next(lines, COLUMNS)[:8]) != COLUMNS[:8]:
                    raise ValueError("this is not the daily table's header")
                for fields in filter(None, lines):  # A blank line is no row.
                    if len(fields) != len(COLUMNS):
                        raise ValueError(f"it has {len(fields)} fields, and not {len(COLUMNS)}")
                    row: dict[str, Any] = dict(zip(COLUMNS, fields, strict=True))
                    for name, kind in _NUMBERS.items():
                        row[name] = kind(row[name])
                    yield row
            except (ValueError, csv.Error) as error:
                raise DataError(f"{path} is damaged at line {lines.line_num}: {error}") from None


def documents(table: DayCsv, destination: Destination, revision: int, skip: int) -> Iterator[bytes]:
    for row in islice(table.rows(), skip, None):
        identity = msgspec.json.encode([row["timestamp"], row["stream"], row["site_name"], row["dataset_name"]])
        row["revision"] = revision
        row["metadata"] = {
            "producer": destination.producer,
            "type": destination.type,
            "timestamp": row["timestamp"],
            "_id": xxhash.xxh3_128_hexdigest(identity),
        }
        yield msgspec.json.encode(row)
