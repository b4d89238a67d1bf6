"""The rows of the daily table, as MONIT gets them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import polars as pl
import pyarrow as pa
import pyarrow.csv
import xxhash

from cmspop.daily.published import PublishedDay
from cmspop.errors import DataError, parser_complaint
from cmspop.monit.documents import Row
from cmspop.popularity.layout import COLUMNS, READS

IDENTITY = ("stream", "site_name", "dataset_name")
_NUMBERS = {"nacc": pa.int64(), "distinct_users": pa.int64(), "timestamp": pa.int64(), "cpu_time": pa.float64()}
_BATCH_BYTES = 4 << 20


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
        for batch in self._batches():  # This finds any damage before the first row is given out.
            for dataset, count in batch.filter(stream="eos").select("dataset_name", "nacc").iter_rows():
                listed[dataset] += count
                busiest[dataset] = max(busiest[dataset], count)
        # Of CMSSpark's day, the busiest row is all that is certain.
        accesses = self._eos_accesses(listed) if listed and self.reads else busiest
        for row in chain.from_iterable(batch.iter_rows(named=True) for batch in self._batches()):
            share, dataset = row["nacc"], row["dataset_name"]
            if share and row["stream"] == "eos":
                share = share * accesses[dataset] / listed[dataset]
            yield row | {"nacc_share": float(share)}

    def _eos_accesses(self, datasets: Iterable[str]) -> dict[str, int]:
        [(path, content)] = self.reads.items()
        try:
            accesses = dict(pl.read_parquet(content).filter(stream="eos").select("dataset", "accesses").rows())
            return {dataset: accesses[dataset] for dataset in datasets}
        except (KeyError, pl.exceptions.PolarsError):
            raise DataError(f"{path} is damaged: run the day again") from None

    def _batches(self) -> Iterator[pl.DataFrame]:
        for path, content in self.parts.items():
            try:
                yield from _read_part(content) if content else ()
            except ValueError as error:
                raise DataError(f"{path} is damaged: {parser_complaint(error)}") from None


def _read_part(content: bytes) -> Iterator[pl.DataFrame]:
    """With Arrow, because Polars would fill a short row with nulls."""
    reader = pyarrow.csv.open_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=_BATCH_BYTES),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=_NUMBERS, default_column_type=pa.string(), null_values=[]),
    )
    # CMSSpark named the last three columns otherwise.
    if len(names := reader.schema.names) != len(COLUMNS) or tuple(names[:8]) != COLUMNS[:8]:
        raise ValueError("it does not begin with the daily table's header")
    return (pl.DataFrame(batch.rename_columns(COLUMNS)) for batch in reader)
