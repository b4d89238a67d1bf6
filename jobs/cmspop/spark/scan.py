"""Parsing files inside Spark tasks, down to the few narrow columns that a job needs.

Tasks read through `cmspop.storage` and parse a chunk at a time with native libraries. That is several times as fast
as Spark's readers, which also pass over a truncated Avro file in silence.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl
import xxhash

from cmspop.spark.chunks import Chunk, Piece, is_splittable, read_chunks
from cmspop.spark.context import Spark, naming_files
from cmspop.spark.table import Table
from cmspop.storage import Entry

KEY: dict[str, Any] = {"key": pl.Int128}
TASK_BYTES = 256 << 20
_SMALLEST_TASK_BYTES = 4 << 20


def scan(
    spark: Spark,
    files: Sequence[Entry],
    parse: Callable[[Chunk], pl.DataFrame],
    schema: Mapping[str, Any],
) -> Table:
    """`parse` returns at least the columns of `schema`."""
    tasks = _plan_tasks(files, spark.context.defaultParallelism)
    wanted, storage = pl.Schema(schema), spark.storage

    def read(pieces: list[Piece]) -> Iterator[pl.DataFrame]:
        with naming_files():
            for piece in pieces:
                yield from (parse(chunk).select(wanted.names()).cast(wanted) for chunk in read_chunks(storage, piece))

    return Table(spark, spark.context.parallelize(tasks, max(1, len(tasks))).flatMap(read), wanted)


def _plan_tasks(files: Sequence[Entry], cores: int) -> list[list[Piece]]:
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
    """Replace a column of names by `key`, their 128-bit hashes."""
    digests = b"".join(map(xxhash.xxh3_128_digest, table[name].cast(pl.Binary).to_list()))
    if not digests:
        return table.drop(name).with_columns(pl.Series("key", [], pl.Int128))
    keys = pl.Series("key", [digests]).bin.reinterpret(dtype=pl.Array(pl.Int128, table.height)).explode()
    return table.drop(name).with_columns(keys)
