"""Sqoop's Avro files."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import fastavro
import polars as pl

from cmspop.errors import DataError
from cmspop.sources.monit_json import DAMAGED
from cmspop.spark.chunks import AVRO_SYNC_BYTES, Chunk, decoding_avro

_END = "end of the chunk"


def read_avro(chunk: Chunk, required: Sequence[str], optional: Sequence[str] = ()) -> pl.DataFrame:
    """The named fields, with their own types. An optional one that the file lacks is null text."""
    if not chunk.is_avro:
        raise DataError(f"{chunk.path} is text by its name, where Avro is expected")
    with decoding_avro(chunk.path):
        try:
            table = _decode(chunk, [*required, *optional])
        except pl.exceptions.PolarsError:
            table = _decode(_with_valid_text(chunk), [*required, *optional])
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
    schema, count = chunk.avro_schema, chunk.avro_records
    kinds = {
        field["name"]: field["type"] if isinstance(field["type"], list) else [field["type"]]
        for field in schema["fields"]
    }
    columns = [name for name in wanted if name in kinds]
    marked = next(name for name in (*columns, *kinds) if "string" in kinds[name])
    last: Any = _next_record(io.BytesIO(chunk.content), schema) if count else {}
    fastavro.schemaless_writer(ours := io.BytesIO(), schema, last | {marked: _END})
    bodies = [chunk.content, ours.getvalue()]

    fastavro.writer(start := io.BytesIO(), schema, [])
    sync = start.getvalue()[-AVRO_SYNC_BYTES:]
    for number in (count + 1, sum(map(len, bodies))):
        fastavro.schemaless_writer(start, "long", number)
    table = pl.read_avro(io.BytesIO(b"".join([start.getvalue(), *bodies, sync])), columns=list({*columns, marked}))
    if table[marked][-1] != _END:
        raise ValueError("count")
    return table.head(-1)


def _with_valid_text(chunk: Chunk) -> Chunk:
    """Polars refuses a whole block for one byte that is not UTF-8. This is slow, and replaces only that byte."""
    schema, old, new = fastavro.parse_schema(chunk.avro_schema), io.BytesIO(chunk.content), io.BytesIO()
    for _ in range(chunk.avro_records):
        fastavro.schemaless_writer(new, schema, _next_record(old, schema))
    if old.read(1):
        raise ValueError("count")
    return replace(chunk, content=new.getvalue())


def _next_record(records: io.BytesIO, schema: Any) -> Any:
    return fastavro.schemaless_reader(records, schema, None, handle_unicode_errors="replace")
