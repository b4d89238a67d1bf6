"""Writing tables into a folder that is about to be published. A task that Spark repeats writes the same files."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import polars as pl
import xxhash

from cmspop.spark.context import Spark, naming_files
from cmspop.spark.scan import scan
from cmspop.spark.table import Buckets, Table, each_bucket, in_batches
from cmspop.storage import Entry, Storage

T = TypeVar("T")


def write_csv(storage: Storage, table: pl.DataFrame, folder: str, header: bool = True) -> tuple[int, str]:
    """Returns the number of rows and the file's digest."""
    table.write_csv(text := io.BytesIO(), include_header=header)
    storage.write_bytes(f"{folder}/part-00000.csv", content := text.getvalue())
    return table.height, xxhash.xxh3_128_hexdigest(content)


def write_parquet(storage: Storage, table: pl.DataFrame, path: str) -> int:
    """Returns the file's size."""
    table.write_parquet(content := io.BytesIO(), compression="lz4", statistics=False)
    storage.write_bytes(path, content.getvalue())
    return content.tell()


def save_table(table: Table, folder: str) -> dict[str, int]:
    """Returns the name and size of each file."""
    storage = table.spark.storage

    def write(task: int, frames: Iterable[pl.DataFrame]) -> Iterator[tuple[str, int]]:
        with naming_files():
            for number, batch in enumerate(in_batches(frames)):
                name = f"part-{task:05}-{number}.parquet"
                yield name, write_parquet(storage, batch, f"{folder}/{name}")

    return dict(table.frames.mapPartitionsWithIndex(write).collect())


def load_table(spark: Spark, files: Sequence[Entry], schema: pl.Schema) -> Table:
    return scan(spark, files, lambda chunk: pl.read_parquet(chunk.content), schema)


def in_one_task(write: Callable[..., T], *gathered: Buckets) -> T:
    """Call `write` on an executor, with each table as one frame."""

    def run(*frames: pl.DataFrame) -> T:
        with naming_files():
            return write(*frames)

    [result] = each_bucket(run, *gathered).collect()
    return result
