"""Bounding what a task holds in memory. Buckets are counted before parsing, so one may turn out too large."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby
from operator import itemgetter

import polars as pl

Piece = tuple[str, pl.DataFrame]  # The name of a frame, and some of its rows. Columns that are all null may be absent.
Schemas = Mapping[str, pl.Schema]
SLICE_BYTES = 80 << 20  # Working on it takes up to five times as much.
_SLOTS = 64
_BATCH_BYTES = 32 << 20
_TEXT_CELL_BYTES = 16  # Also of a null. Polars leaves them out of its estimate.


def in_slices(pieces: Iterable[Piece], schemas: Schemas, key: str | None) -> Iterator[dict[str, pl.DataFrame]]:
    """Each frame, whole. If they are too large together, a share of the keys at a time, by way of local disk."""
    held: list[Piece] = []
    size, rest = 0.0, iter(pieces)
    for name, rows in rest:
        held.append((name, rows))
        size += _size(rows, schemas[name])
        if key and size > SLICE_BYTES:
            yield from _spilled(chain(_draining(held), rest), schemas, key)
            return
    yield _joined(_draining(held), schemas, rechunk=bool(key))  # A gathered frame is too large to hold twice.


def in_batches(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Small frames joined into fewer, of bounded size."""
    pending: list[pl.DataFrame] = []
    size = 0.0
    for frame in frames:
        pending.append(frame)
        if (size := size + _size(frame, frame.schema)) >= _BATCH_BYTES:
            yield pl.concat(pending, rechunk=True)
            pending, size = [], 0
    if pending:
        yield pl.concat(pending, rechunk=True)


def split(rows: pl.DataFrame, number: pl.Expr) -> Iterator[tuple[int, pl.DataFrame]]:
    parts = rows.with_columns(_number=number).partition_by("_number", as_dict=True, include_key=False)
    return ((key, part) for (key,), part in parts.items())


def pack(rows: pl.DataFrame) -> bytes:
    """Without the columns that are all null, which in a stream's day would be half of the bytes."""
    stated = [column for column in rows if column.null_count() < rows.height]
    kept = pl.DataFrame(stated) if 0 < len(stated) < rows.width else rows
    return kept.write_ipc_stream(None, compression="lz4").getvalue()


def unpack(content: bytes) -> pl.DataFrame:
    """Arrow's stream format, because Polars starts a whole query for each frame in its file format."""
    return pl.read_ipc_stream(content)


def _spilled(pieces: Iterable[Piece], schemas: Schemas, key: str) -> Iterator[dict[str, pl.DataFrame]]:
    places: defaultdict[int, list[tuple[str, int, int]]] = defaultdict(list)
    sizes: defaultdict[int, float] = defaultdict(float)
    scratch = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0] or None
    with tempfile.TemporaryFile(dir=scratch) as file:
        for name, run in groupby(pieces, itemgetter(0)):
            for batch in in_batches(_joined([piece], {name: schemas[name]})[name] for piece in run):
                for number, part in split(batch, pl.col(key).hash() % _SLOTS):
                    places[number].append((name, file.tell(), file.write(pack(part))))
                    sizes[number] += _size(part, schemas[name])
        file.flush()
        for slots in _in_groups(sizes):
            found = (place for number in slots for place in places[number])
            yield _joined(((name, unpack(os.pread(file.fileno(), n, at))) for name, at, n in found), schemas)


def _in_groups(sizes: Mapping[int, float]) -> Iterator[list[int]]:
    group: list[int] = []
    for number in sorted(sizes):
        if group and sum(sizes[each] for each in (*group, number)) > SLICE_BYTES:
            yield group
            group = []
        group.append(number)
    yield group


def _joined(pieces: Iterable[Piece], schemas: Schemas, rechunk: bool = True) -> dict[str, pl.DataFrame]:
    found = {name: [schema.to_frame()] for name, schema in schemas.items()}
    for name, rows in pieces:
        found[name].append(rows)
    return {name: pl.concat(found.pop(name), how="diagonal", rechunk=rechunk) for name in schemas}


def _draining(held: list[Piece]) -> Iterator[Piece]:
    while held:
        yield held.pop()


def _size(rows: pl.DataFrame, schema: pl.Schema) -> float:
    texts = sum(kind in (pl.String, pl.Binary) for kind in schema.values())
    return rows.estimated_size() + rows.height * texts * _TEXT_CELL_BYTES
