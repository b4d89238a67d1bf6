"""A table spread over Spark's tasks, as Polars frames.

Spark schedules the tasks, retries them and shuffles between them, but it moves whole frames and never sees a row.
Its own operators would spend most of a job's time on planning, compiling and copying rows one at a time.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import TypeVar

import polars as pl
from pyspark import RDD

from cmspop.spark.context import Spark

T = TypeVar("T")
Part = tuple[int, tuple[str, bytes]]  # The bucket, the name of the shuffled table, and some of its rows.
_BATCH_BYTES = 16 << 20


@dataclass(frozen=True)
class Table:
    spark: Spark
    frames: "RDD[pl.DataFrame]"
    schema: pl.Schema

    def by(self, column: str) -> "Buckets":
        """Rows that agree in this column of integers meet in one bucket."""
        count = self.spark.buckets
        return self._shuffle((pl.col(column) % count).fill_null(0).cast(pl.Int32), count)

    def gathered(self) -> "Buckets":
        """All rows in one bucket. Only for sums, such as a day's output."""
        return self._shuffle(pl.lit(0), 1)

    def collect(self) -> pl.DataFrame:
        """On the driver. Only for tables with a few rows per dataset, of which there are some hundred thousand."""
        return pl.concat([self.schema.to_frame(), *self.frames.collect()])

    def _shuffle(self, bucket: pl.Expr, count: int) -> "Buckets":
        name = uuid.uuid4().hex

        def split(frames: Iterable[pl.DataFrame]) -> Iterator[Part]:
            for batch in in_batches(frames):
                parts = batch.with_columns(_bucket=bucket).partition_by("_bucket", as_dict=True, include_key=False)
                yield from ((number, (name, _pack(part))) for (number,), part in parts.items())

        return Buckets(self.spark, self.frames.mapPartitions(split).partitionBy(count, int), self.schema, name)


@dataclass(frozen=True)
class Buckets:
    """A shuffled table. Spark keeps a shuffle's files, so using it again does not read or compute it again."""

    spark: Spark
    parts: "RDD[Part]"
    schema: pl.Schema
    name: str


def _pack(rows: pl.DataFrame) -> bytes:
    """Without the columns that are all null, which in a stream's day would be half of the bytes."""
    stated = [column for column in rows if column.null_count() < rows.height]
    return (pl.DataFrame(stated) if stated else rows).write_ipc(None).getvalue()


def in_batches(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Small frames joined into fewer, of bounded size."""
    pending: list[pl.DataFrame] = []
    size = 0.0
    for frame in frames:
        pending.append(frame)
        if (size := size + frame.estimated_size()) >= _BATCH_BYTES:
            yield pl.concat(pending, rechunk=True)
            pending, size = [], 0
    if pending:
        yield pl.concat(pending, rechunk=True)


def each_bucket(function: Callable[..., T], *tables: Buckets) -> "RDD[T]":
    """Call `function` in one task for each bucket, with that bucket of every table as a frame."""
    schemas = {table.name: table.schema for table in tables}

    def run(parts: Iterable[Part]) -> Iterator[T]:
        frames = {name: [schema.to_frame()] for name, schema in schemas.items()}
        for _, (name, content) in parts:
            frames[name].append(pl.read_ipc(content))
        yield function(*(pl.concat(frames.pop(name), how="diagonal") for name in schemas))

    # A union of RDDs with one partitioner keeps their partitions side by side.
    together = reduce(RDD.union, [table.parts for table in tables])
    assert together.getNumPartitions() == tables[0].parts.getNumPartitions()
    return together.mapPartitions(run)


def combine(transform: Callable[..., pl.DataFrame], *tables: Buckets) -> Table:
    """Joins and sums: `transform` takes a frame of each table, and sees every row of the keys that it sees."""
    schema = transform(*(table.schema.to_frame() for table in tables)).schema
    return Table(tables[0].spark, each_bucket(transform, *tables), schema)
