"""Parsing files inside Spark tasks, down to the few narrow columns that a job needs.

Tasks read through `cmspop.storage` and parse a chunk at a time with native libraries. That is several times as fast
as Spark's readers, which also pass over a truncated Avro file in silence.
"""

import heapq
import math
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl

from cmspop.archive.folders import missing_part
from cmspop.archive.formats import is_splittable
from cmspop.errors import DataError
from cmspop.spark.chunks import Chunk, Piece, read_chunks
from cmspop.spark.context import Spark
from cmspop.spark.frames import DistributedFrame
from cmspop.spark.readings import Reading
from cmspop.spark.tasks import in_tasks
from cmspop.storage import Entry

TASK_BYTES = 256 << 20
_SMALLEST_TASK_BYTES = 4 << 20


def scan(
    spark: Spark,
    files: Sequence[Entry],
    parse: Callable[[Chunk], pl.DataFrame],
    schema: Mapping[str, Any],
    is_csv: bool = False,
) -> DistributedFrame:
    """`parse` returns at least the columns of `schema`. Two files with the same records fail the job.

    A stream's schema has `outcome`, `note` and `records`, by which too many unreadable records fail it too.
    """
    wanted, storage, name, gap = pl.Schema(schema), spark.storage, uuid.uuid4().hex, missing_part(files)
    is_stream = {"outcome", "note", "records"} <= schema.keys()

    def read(piece: Piece) -> Iterator[pl.DataFrame | Reading]:
        if gap:
            raise DataError(f"{gap} is missing, and Sqoop numbers its parts without gaps", gap)
        reading = Reading(name, piece.path, piece.start)
        try:
            for chunk in read_chunks(storage, piece):
                rows = parse(chunk).select(wanted.names()).cast(wanted)
                reading.add_chunk(chunk, is_csv)
                if is_stream:
                    reading.add_outcomes(rows)
                yield rows
        except DataError as damage:
            raise DataError(str(damage), piece.path) from None
        yield reading

    return each_piece(spark, files, read, wanted)


def each_piece(
    spark: Spark, files: Sequence[Entry], read: Callable[[Piece], Iterable[pl.DataFrame | Reading]], schema: pl.Schema
) -> DistributedFrame:
    def run(number: int, shares: Iterable[list[Piece]]) -> Iterator[Any]:
        return chain.from_iterable(map(read, chain.from_iterable(list(shares))))

    tasks: list[Any] = _plan_tasks(files, spark.context.defaultParallelism)
    return DistributedFrame(spark, in_tasks(spark, spark.context.parallelize(tasks, max(1, len(tasks))), run), schema)


def _plan_tasks(files: Sequence[Entry], cores: int) -> list[list[Piece]]:
    """Tasks of about equal size, in whole waves over the cores: big files are split and small ones share a task."""
    total = sum(file.size for file in files)
    count = max(1, min(math.ceil(total / TASK_BYTES / cores) * cores, total // _SMALLEST_TASK_BYTES))
    pieces = []
    for file in files:
        splits = max(1, round(file.size * count / max(total, 1))) if is_splittable(file.path) else 1
        pieces += [
            Piece(file.path, file.size, file.size * n // splits, file.size * (n + 1) // splits) for n in range(splits)
        ]
    tasks: list[list[Piece]] = [[] for _ in range(min(count, len(pieces)))]
    loads = [(0, number) for number in range(len(tasks))]
    for piece in sorted(pieces, key=lambda piece: piece.start - piece.end):
        load, number = loads[0]
        tasks[number].append(piece)
        heapq.heapreplace(loads, (load + piece.end - piece.start, number))
    return tasks
