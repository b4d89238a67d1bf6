"""Polars frames that are spread over Spark's tasks.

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

from cmspop.errors import CmspopError
from cmspop.spark.context import Spark
from cmspop.spark.readings import Reading
from cmspop.spark.tasks import Notice, in_tasks, results

T = TypeVar("T")
Part = tuple[str, bytes]  # The name of a partitioned frame, and some of its rows.
_BATCH_BYTES = 16 << 20


@dataclass(frozen=True)
class DistributedFrame:
    """Rows in no particular place. Each use computes them again."""

    spark: Spark
    frames: "RDD[pl.DataFrame | Notice]"
    schema: pl.Schema

    def by(self, key: str) -> "PartitionedFrame":
        """Rows that agree in this column of integers meet in one bucket."""
        count = self.spark.buckets
        return self._shuffle(key, (pl.col(key) % count).fill_null(0).cast(pl.Int32), count)

    def gathered(self) -> "PartitionedFrame":
        """All rows in one bucket. Only for sums, such as a day's output."""
        return self._shuffle(None, pl.lit(0), 1)

    def collect(self) -> pl.DataFrame:
        """On the driver. Only for frames with a few rows per dataset, of which there are some hundred thousand."""
        return pl.concat([self.schema.to_frame(), *results(self.frames)])

    def _shuffle(self, key: str | None, bucket: pl.Expr, count: int) -> "PartitionedFrame":
        name = uuid.uuid4().hex

        def split(task: int, frames: Iterable[pl.DataFrame]) -> Iterator[tuple[int, Part]]:
            for batch in in_batches(frames):
                parts = batch.with_columns(_bucket=bucket).partition_by("_bucket", as_dict=True, include_key=False)
                yield from ((number, (name, _pack(part))) for (number,), part in parts.items())

        def address(item: tuple[int, Part] | Notice) -> list[tuple[int, Part | Notice]]:
            if isinstance(item, CmspopError):  # Any bucket may lack rows because of it.
                return [(number, item) for number in range(count)]
            return [(0, item)] if isinstance(item, Reading) else [item]

        parts = in_tasks(self.spark, self.frames, split).flatMap(address).partitionBy(count, int)
        return PartitionedFrame(self.spark, parts, self.schema, name, key, count)


@dataclass(frozen=True)
class PartitionedFrame:
    """Rows in buckets, by a key. Spark keeps a shuffle's files, so a second use does not compute them again."""

    spark: Spark
    parts: "RDD[tuple[int, Part | Notice]]"
    schema: pl.Schema
    name: str
    key: str | None  # None if it is gathered.
    buckets: int

    @property
    def partitioning(self) -> str:
        return f"by {self.key} in {self.buckets} buckets" if self.key else "gathered"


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


def each_bucket(function: Callable[..., T], *inputs: PartitionedFrame) -> "RDD[T | Notice]":
    """Call `function` in one task for each bucket, with that bucket of every input."""
    if len(kinds := {each.partitioning for each in inputs}) > 1:
        raise ValueError(f"frames that are partitioned differently cannot be combined: {' and '.join(sorted(kinds))}")
    distinct, names = {each.name: each for each in inputs}, [each.name for each in inputs]
    schemas = {name: each.schema for name, each in distinct.items()}

    def run(bucket: int, parts: Iterable[Part]) -> Iterator[T]:
        pieces = {name: [schema.to_frame()] for name, schema in schemas.items()}
        for name, content in parts:
            pieces[name].append(pl.read_ipc(content))
        frames = {name: pl.concat(pieces.pop(name), how="diagonal") for name in schemas}
        yield function(*(frames[name] for name in names))

    # A union of RDDs with one partitioner keeps their partitions side by side.
    together = reduce(RDD.union, [each.parts for each in distinct.values()])
    assert together.getNumPartitions() == inputs[0].buckets
    return in_tasks(inputs[0].spark, together.values(), run)


def combine(transform: Callable[..., pl.DataFrame], *inputs: PartitionedFrame) -> DistributedFrame:
    """Joins and sums: `transform` takes a frame of each input, and sees every row of the keys that it sees."""
    frames = each_bucket(transform, *inputs)
    return DistributedFrame(inputs[0].spark, frames, transform(*(each.schema.to_frame() for each in inputs)).schema)
