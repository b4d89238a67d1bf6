"""The rows of the daily table, as MONIT gets them."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import xxhash

from cmspop.daily.published import PublishedDay
from cmspop.errors import DataError
from cmspop.monit.documents import Row
from cmspop.popularity.layout import COLUMNS, READS

IDENTITY = ("stream", "site_name", "dataset_name")
_NUMBERS = {"nacc": int, "distinct_users": int, "timestamp": int, "cpu_time": float}


@dataclass(frozen=True)
class DayCsv:
    """A day's CSV, held whole so that a rerun of the day cannot change it while it is being sent."""

    parts: dict[str, bytes]
    reads: dict[str, bytes]  # The side file, by its path. CMSSpark's days have none.

    @classmethod
    def read(cls, day: PublishedDay) -> "DayCsv":
        parts = {part.path: day.storage.read_bytes(part.path) for part in day.parts()}
        reads = [] if day.by_cmsspark else [f"{day.folder()}/{READS}"]
        return cls(parts, {path: day.storage.read_bytes(path) for path in reads})

    @property
    def digest(self) -> str:
        digest = xxhash.xxh3_128()
        for content in self.parts.values():
            digest.update(content)
        return digest.hexdigest()

    def rows(self) -> Iterator[Row]:
        """With `nacc_share`: a dataset's EOS accesses are divided among its rows, in proportion to `nacc`."""
        listed: Counter[str] = Counter()
        busiest: Counter[str] = Counter()
        for row in self._csv_rows():
            if row["stream"] == "eos":
                listed[dataset := row["dataset_name"]] += row["nacc"]
                busiest[dataset] = max(busiest[dataset], row["nacc"])
        # Of CMSSpark's day, the busiest row is all that is certain.
        accesses = self._eos_accesses(listed) if listed and self.reads else busiest
        for row in self._csv_rows():
            share, dataset = row["nacc"], row["dataset_name"]
            if share and row["stream"] == "eos":
                share = share * accesses[dataset] / listed[dataset]
            yield row | {"nacc_share": float(share)}

    def _eos_accesses(self, datasets: Iterable[str]) -> dict[str, int]:
        import polars as pl

        [(path, content)] = self.reads.items()
        try:
            accesses = dict(pl.read_parquet(content).filter(stream="eos").select("dataset", "accesses").rows())
            return {dataset: accesses[dataset] for dataset in datasets}
        except (KeyError, pl.exceptions.PolarsError):
            raise DataError(f"{path} is damaged: run the day again") from None

    def _csv_rows(self) -> Iterator[Row]:
        for path, content in self.parts.items():
            lines = csv.reader(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline=""))
            try:
                # CMSSpark named the last three columns otherwise.
                if tuple(next(lines, COLUMNS)[:8]) != COLUMNS[:8]:
                    raise ValueError("this is not the daily table's header")
                for fields in filter(None, lines):  # A blank line is no row.
                    if len(fields) != len(COLUMNS):
                        raise ValueError(f"it has {len(fields)} fields, and not {len(COLUMNS)}")
                    row: Row = dict(zip(COLUMNS, fields, strict=True))
                    for name, kind in _NUMBERS.items():
                        row[name] = kind(row[name])
                    yield row
            except (ValueError, csv.Error) as error:
                raise DataError(f"{path} is damaged at line {lines.line_num}: {error}") from None
