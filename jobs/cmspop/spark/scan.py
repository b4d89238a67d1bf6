"""Parsing files inside Spark tasks, so that the JVM sees only the few narrow columns that a job needs.

Tasks read through `cmspop.storage` and parse a chunk at a time with native libraries. That is several times as fast
as Spark's readers, which also pass over a truncated Avro file in silence.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl
import pyarrow as pa
import xxhash
from pyspark.sql import DataFrame, SparkSession

from cmspop import storage
from cmspop.errors import CmspopError, describe_error
from cmspop.spark.chunks import Chunk, Piece, is_splittable, read_chunks
from cmspop.spark_installation import spark_defaults

Parser = Callable[[Chunk], pl.DataFrame]
KEY = ["key_high", "key_low"]
KEY_SCHEMA = "key_high long, key_low long"
TASK_BYTES = 256 << 20
_SMALLEST_TASK_BYTES = 4 << 20


def scan(spark: SparkSession, files: Sequence[storage.Entry], parse: Parser, schema: str) -> DataFrame:
    """`parse` returns the columns of `schema`, in its order and with its types."""
    tasks = _plan_tasks(files, spark.sparkContext.defaultParallelism)
    hadoop_properties = spark_defaults() | storage.configuration()

    def run(task_numbers: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        storage.configure(hadoop_properties)
        for batch in task_numbers:
            for piece in (piece for number in batch["id"].to_pylist() for piece in tasks[number]):
                try:
                    for chunk in read_chunks(piece):
                        yield from _as_batches(parse(chunk))
                except OSError as error:
                    raise CmspopError(describe_error(error)) from None

    return spark.range(len(tasks), numPartitions=len(tasks)).mapInArrow(run, schema)


def _as_batches(table: pl.DataFrame) -> list[pa.RecordBatch]:
    arrow = table.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    fields = [field.with_type(pa.string()) if field.type == pa.large_string() else field for field in arrow.schema]
    return list(arrow.cast(pa.schema(fields)).to_batches())


def _plan_tasks(files: Sequence[storage.Entry], cores: int) -> list[list[Piece]]:
    """Tasks of about equal size, in whole waves over the cores: big files are split and small ones share a task."""
    total = sum(file.size for file in files)
    count = max(1, min(math.ceil(total / TASK_BYTES / cores) * cores, total // _SMALLEST_TASK_BYTES))
    pieces = []
    for file in (file for file in files if file.size):
        splits = max(1, round(file.size * count / total)) if is_splittable(file.path) else 1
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


def with_key(table: pl.DataFrame, name: str) -> pl.DataFrame:
    """Replace a column of names by their 128-bit hashes, as the first two columns."""
    digests = b"".join(map(xxhash.xxh3_128_digest, table[name].cast(pl.Binary).to_list()))
    halves = np.frombuffer(digests, "<i8")
    return table.select(pl.Series(KEY[0], halves[0::2]), pl.Series(KEY[1], halves[1::2]), pl.exclude(name))
