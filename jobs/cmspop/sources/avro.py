"""Sqoop's Avro files."""

import io
from collections.abc import Sequence
from typing import Any

import fastavro
import polars as pl

from cmspop.errors import DataError
from cmspop.sources.monit_json import DAMAGED
from cmspop.spark.chunks import AVRO_SYNC_BYTES, Chunk, decoding_avro

_END = b"end of the chunk"


def read_avro(chunk: Chunk, required: Sequence[str], optional: Sequence[str] = ()) -> pl.DataFrame:
    """The named fields, with their own types. An optional one that the file lacks is null text."""
    if not chunk.is_avro:
        raise DataError(f"{chunk.path} is text by its name, where Avro is expected")
    with decoding_avro(chunk.path):
        table = _decode(chunk, [*required, *optional])
    if missing := [name for name in required if name not in table]:
        raise DataError(f"{chunk.path} lacks the field {missing[0]}")
    absent = [pl.lit(None, pl.String).alias(name) for name in optional if name not in table]
    return table.with_columns(absent).select(*required, *optional)


def read_avro_text(chunk: Chunk, fields: Sequence[str]) -> pl.DataFrame:
    """The same shape as `read_monit` gives."""
    return read_avro(chunk, (), fields).cast(pl.String).with_columns(pl.lit(False).alias(DAMAGED))


def _decode(chunk: Chunk, wanted: list[str]) -> pl.DataFrame:
    """Polars decodes quickly, but trusts each block's count of records, which no checksum covers.

    So the records go into one block that ends in a record of ours, which comes out last only if the counts are right.
    """
    kinds = {field["name"]: _branches(field["type"]) for field in chunk.avro_schema["fields"]}
    texts = [name for name, branches in kinds.items() if "string" in branches]
    columns = [name for name in wanted if name in kinds]
    marked = next(name for name in (*columns, *texts) if name in texts)
    schema, count = _with_text_as_bytes(chunk.avro_schema), chunk.avro_records
    last: Any = fastavro.schemaless_reader(io.BytesIO(chunk.content), schema, None) if count else {}
    fastavro.schemaless_writer(ours := io.BytesIO(), schema, last | {marked: _END})
    bodies = [chunk.content, ours.getvalue()]

    fastavro.writer(start := io.BytesIO(), schema, [])
    sync = start.getvalue()[-AVRO_SYNC_BYTES:]
    for number in (count + 1, sum(map(len, bodies))):
        fastavro.schemaless_writer(start, "long", number)
    table = pl.read_avro(io.BytesIO(b"".join([start.getvalue(), *bodies, sync])), columns=list({*columns, marked}))
    if table[marked][-1] != _END:
        raise ValueError("count")
    rows = table.head(-1)
    return rows.with_columns(_as_text(rows[name]) for name in columns if name in texts)


def _branches(kind: Any) -> list[Any]:
    """Of a union, or the type alone. Java may write a string as an object, with a hint of its own."""
    kinds = kind if isinstance(kind, list) else [kind]
    return ["string" if isinstance(each, dict) and each["type"] == "string" else each for each in kinds]


def _with_text_as_bytes(schema: Any) -> Any:
    """Avro encodes the two alike. Polars checks text a value at a time, which takes a third of all its work."""

    def as_bytes(kind: Any) -> Any:
        branches = ["bytes" if each == "string" else each for each in _branches(kind)]
        return branches if isinstance(kind, list) else branches[0]

    return schema | {"fields": [field | {"type": as_bytes(field["type"])} for field in schema["fields"]]}


def _as_text(column: pl.Series) -> pl.Series:
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:  # A byte that is not UTF-8 must cost only itself.
        texts = [None if each is None else each.decode(errors="replace") for each in column]
        return pl.Series(column.name, texts, pl.String)
