"""Polars frames that are spread over Spark's tasks.

Spark schedules the tasks, retries them and shuffles between them, but it moves whole frames and never sees a row.
Its own operators would spend most of a job's time on planning, compiling and copying rows one at a time.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeVar

import polars as pl
from pyspark import RDD

from cmspop.errors import CmspopError
from cmspop.spark.context import Spark
from cmspop.spark.keys import bucket_of
from cmspop.spark.readings import Reading
from cmspop.spark.slices import Piece, in_batches, in_slices, pack, split, unpack
from cmspop.spark.tasks import Notice, in_tasks, results

T = TypeVar("T")
_ROWS_SENT_AT_ONCE = 200_000  # Pickling copies a frame several times.
Part = tuple[str, bytes]  # The name of a shuffled frame, and some of its rows.
ReadBucket = Callable[[int, list[str]], Iterable[pl.DataFrame]]  # Given its number, and the columns that are wanted.


@dataclass(frozen=True)
class DistributedFrame:
    """Rows in no particular place. Each use computes them again."""

    spark: Spark
    frames: "RDD[pl.DataFrame | Notice]"
    schema: pl.Schema

    def by(self, key: str, buckets: int | None = None) -> "PartitionedFrame":
        """Rows that agree in this column of integers meet in one bucket."""
        return self._shuffle(key, buckets or self.spark.buckets)

    def like(self, other: "PartitionedFrame") -> "PartitionedFrame":
        """Partitioned so that it can be combined with `other`, which another run may have made."""
        return self._shuffle(other.key, other.buckets)

    def gathered(self) -> "PartitionedFrame":
        """All rows in one bucket. Only for sums, such as a day's output."""
        return self._shuffle(None, 1)

    def collect(self) -> pl.DataFrame:
        """On the driver, in the order of the tasks. Only for a few rows per dataset, or a narrow one per rule."""

        def cut(task: int, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
            return (rows for frame in frames for rows in frame.iter_slices(_ROWS_SENT_AT_ONCE))

        return pl.concat([self.schema.to_frame(), *results(in_tasks(self.spark, self.frames, cut))])

    def _shuffle(self, key: str | None, count: int) -> "PartitionedFrame":
        name = uuid.uuid4().hex

        def cut(task: int, frames: Iterable[pl.DataFrame]) -> Iterator[tuple[int, Part]]:
            for batch in in_batches(frames):
                parts = split(batch, bucket_of(key, count)) if key else [(0, batch)]
                yield from ((number, (name, pack(part))) for number, part in parts)

        def address(item: tuple[int, Part] | Notice) -> list[tuple[int, Part | Notice]]:
            if isinstance(item, CmspopError):  # Any bucket may lack rows because of it.
                return [(number, item) for number in range(count)]
            return [(0, item)] if isinstance(item, Reading) else [item]

        parts = in_tasks(self.spark, self.frames, cut).flatMap(address).partitionBy(count, int)
        return PartitionedFrame(self.spark, parts, self.schema, name, key, count)


@dataclass(frozen=True)
class PartitionedFrame:
    """Rows in buckets, by a key. They lie in a shuffle's files or in ours, so no use computes them again."""

    spark: Spark
    rows: "RDD[tuple[int, Part | Notice]] | ReadBucket"
    schema: pl.Schema
    name: str
    key: str | None  # None if it is gathered.
    buckets: int

    @property
    def partitioning(self) -> str:
        return f"by {self.key} in {self.buckets} buckets" if self.key else "gathered"

    def select(self, *columns: str) -> "PartitionedFrame":
        """These columns and the key. Of a stored frame, no others are decoded."""
        kept = {name: kind for name, kind in self.schema.items() if name in (self.key, *columns)}
        return replace(self, schema=pl.Schema(kept))


def each_bucket(function: Callable[..., T], *inputs: PartitionedFrame) -> "RDD[T | Notice]":
    """Call `function` in one task for each bucket, with that bucket of every input. A large one takes several calls."""
    if len(kinds := {each.partitioning for each in inputs}) > 1:
        raise ValueError(f"frames that are partitioned differently cannot be combined: {' and '.join(sorted(kinds))}")
    spark, key, buckets = inputs[0].spark, inputs[0].key, inputs[0].buckets
    names, schemas = [each.name for each in inputs], {each.name: each.schema for each in inputs}
    shuffled = {each.name: each.rows for each in inputs if isinstance(each.rows, RDD)}
    stored = {each.name: each.rows for each in inputs if not isinstance(each.rows, RDD)}

    def pieces(bucket: int, parts: Iterable[Part]) -> Iterator[Piece]:
        for name, content in parts:
            rows = unpack(content)
            yield name, rows.drop(unwanted) if (unwanted := set(rows.columns) - schemas[name].keys()) else rows
        for name, read in stored.items():
            yield from ((name, rows) for rows in read(bucket, schemas[name].names()))

    def run(bucket: int, parts: Iterable[Part]) -> Iterator[T]:
        for frames in in_slices(pieces(bucket, parts), schemas, key):
            yield function(*(frames[name] for name in names))
            frames.clear()

    # A union of RDDs with one partitioner keeps their partitions side by side.
    together = reduce(RDD.union, shuffled.values()).values() if shuffled else spark.context.parallelize([], buckets)
    assert together.getNumPartitions() == buckets
    return in_tasks(spark, together, run)


def combine(transform: Callable[..., pl.DataFrame], *inputs: PartitionedFrame) -> DistributedFrame:
    """Joins and sums: `transform` takes a frame of each input, and sees every row of the keys that it sees."""
    frames = each_bucket(transform, *inputs)
    return DistributedFrame(inputs[0].spark, frames, transform(*(each.schema.to_frame() for each in inputs)).schema)
