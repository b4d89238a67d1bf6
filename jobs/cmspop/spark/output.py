"""Writing tables into a folder that is about to be published. A task that Spark repeats writes the same files."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import polars as pl
import xxhash

from cmspop.spark.chunks import Piece
from cmspop.spark.context import Spark
from cmspop.spark.frames import DistributedFrame, PartitionedFrame, each_bucket
from cmspop.spark.scan import each_piece
from cmspop.spark.slices import in_batches
from cmspop.spark.tasks import in_tasks, results
from cmspop.storage import Entry, Storage

T = TypeVar("T")
CSV_ROWS_AT_ONCE = 100_000


def write_csv(
    storage: Storage, table: pl.DataFrame | Iterable[pl.DataFrame], folder: str, header: bool = True
) -> tuple[int, str]:
    """Returns the number of rows and the file's digest. A large table may come in parts, and is never whole as text."""
    digest = xxhash.xxh3_128()
    heights: list[int] = []

    def text() -> Iterator[bytes]:
        for part in [table] if isinstance(table, pl.DataFrame) else table:
            for rows in part.iter_slices(CSV_ROWS_AT_ONCE) if part.height else [part]:
                rows.write_csv(buffer := io.BytesIO(), include_header=header and not heights)
                heights.append(rows.height)
                digest.update(content := buffer.getvalue())
                yield content

    storage.write_bytes(f"{folder}/part-00000.csv", text())
    return sum(heights), digest.hexdigest()


def write_parquet(storage: Storage, table: pl.DataFrame | pl.LazyFrame, path: str, private: bool = False) -> int:
    """Returns the file's size."""
    storage.write_bytes(path, content := as_parquet(table), private)
    return len(content)


def as_parquet(table: pl.DataFrame | pl.LazyFrame) -> bytes:
    table.lazy().sink_parquet(content := io.BytesIO(), compression="lz4", statistics=False)
    return content.getvalue()


def in_order(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return table[order_of(table, *columns)]


def order_of(table: pl.DataFrame, *columns: str) -> pl.Series:
    """Row numbers. Categoricals are compared by their ranks, since a sort by their text would copy it for every row."""
    keys = (_ranks(table[name]) if table[name].dtype == pl.Categorical else table[name] for name in columns)
    return pl.DataFrame(keys).select(pl.arg_sort_by(columns)).to_series()


def _ranks(column: pl.Series) -> pl.Series:
    codes = column.unique().sort().to_physical()
    return column.to_physical().replace_strict(codes, pl.int_range(len(codes), dtype=pl.UInt32, eager=True))


def as_text(table: pl.DataFrame) -> pl.LazyFrame:
    """With Categoricals as strings. It is lazy, so that a writer never holds all of that text."""
    return table.lazy().with_columns(pl.col(pl.Categorical).cast(pl.String))


def save_table(table: DistributedFrame, folder: str) -> dict[str, int]:
    """Returns the name and size of each file. They are private, since they may hold hashes of users."""
    storage = table.spark.storage

    def write(task: int, frames: Iterable[pl.DataFrame]) -> Iterator[tuple[str, int]]:
        for number, batch in enumerate(in_batches(frames)):
            name = f"part-{task:05}-{number}.parquet"
            yield name, write_parquet(storage, batch, f"{folder}/{name}", private=True)

    return dict(results(in_tasks(table.spark, table.frames, write)))


def load_table(spark: Spark, files: Sequence[Entry], schema: pl.Schema) -> DistributedFrame:
    storage = spark.storage

    def read(piece: Piece) -> Iterator[pl.DataFrame]:
        if len(content := storage.read_bytes(piece.path)) != piece.size:
            raise OSError(f"{piece.path} has changed since it was written")
        yield pl.read_parquet(content).select(schema.names()).cast(schema)

    return each_piece(spark, files, read, schema)


def in_one_task(write: Callable[..., T], *gathered: PartitionedFrame) -> T:
    """Call `write` on an executor, with each input as one frame."""
    [result] = results(each_bucket(write, *gathered))
    return result
