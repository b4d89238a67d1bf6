"""The rows of the daily table, as MONIT gets them."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl
import pyarrow as pa
import pyarrow.csv
import xxhash

from cmspop.daily.published import PublishedDay
from cmspop.errors import DataError
from cmspop.monit.documents import Row
from cmspop.popularity.layout import COLUMNS, READS

IDENTITY = ("stream", "site_name", "dataset_name")
_NUMBERS = {"nacc": pa.int64(), "distinct_users": pa.int64(), "timestamp": pa.int64(), "cpu_time": pa.float64()}
_BATCH_BYTES = 4 << 20
_IS_EOS = pl.col("stream") == "eos"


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
        eos = self._eos_totals()  # This finds any damage before the first row is given out.
        share = pl.when(_IS_EOS, pl.col("nacc") != 0).then(pl.col("nacc") * pl.col("accesses") / pl.col("listed"))
        for batch in self._batches():
            rows = batch.join(eos, "dataset_name", "left", maintain_order="left")
            yield from rows.select(*COLUMNS, nacc_share=share.otherwise("nacc")).iter_rows(named=True)

    def _eos_totals(self) -> pl.DataFrame:
        """dataset_name, listed (the sum of its rows) and accesses."""
        rows = [pl.DataFrame(schema={"dataset_name": pl.String, "nacc": pl.Int64})]
        rows += [batch.filter(_IS_EOS).select("dataset_name", "nacc") for batch in self._batches()]
        # Of CMSSpark's day, the busiest row is all that is certain.
        totals = pl.concat(rows).group_by("dataset_name").agg(listed=pl.sum("nacc"), accesses=pl.max("nacc"))
        if totals.is_empty() or not self.reads:
            return totals
        [(path, content)] = self.reads.items()
        try:
            reads = pl.read_parquet(content).filter(_IS_EOS)
            return totals.with_columns(
                accesses=pl.col("dataset_name").replace_strict(reads["dataset"], reads["accesses"])
            )
        except pl.exceptions.PolarsError:
            raise DataError(f"{path} is damaged: run the day again") from None

    def _batches(self) -> Iterator[pl.DataFrame]:
        for path, content in self.parts.items():
            try:
                yield from _read_part(content) if content else ()
            except ValueError as error:
                # Arrow quotes the row, whose bytes must not drive the terminal.
                raise DataError(f"{path} is damaged: {ascii(str(error)[:200])[1:-1]}") from None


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
