"""Sqoop's Avro files."""

import io
from collections.abc import Sequence
from typing import Any

import fastavro
import polars as pl
from isal import isal_zlib

from cmspop.errors import DataError
from cmspop.sources.monit_json import DAMAGED
from cmspop.spark.chunks import AVRO_SYNC_BYTES, Chunk

_END = "end of the chunk"


def read_avro(chunk: Chunk, required: Sequence[str], optional: Sequence[str] = ()) -> pl.DataFrame:
    """The named fields, with their own types. An optional one that the file lacks is null text."""
    try:
        table = _decode(chunk.content, [*required, *optional])
    except (Exception, pl.exceptions.PanicException):  # Damage shows as almost any error, in either library.
        raise DataError(f"{chunk.path} is corrupt: its Avro blocks do not decode") from None
    if missing := [name for name in required if name not in table]:
        raise DataError(f"{chunk.path} lacks the field {missing[0]}")
    absent = [pl.lit(None, pl.String).alias(name) for name in optional if name not in table]
    return table.with_columns(absent).select(*required, *optional)


def read_avro_text(chunk: Chunk, fields: Sequence[str]) -> pl.DataFrame:
    """The same shape as `read_monit` gives."""
    return read_avro(chunk, (), fields).cast(pl.String).with_columns(pl.lit(False).alias(DAMAGED))


def _decode(content: bytes, wanted: list[str]) -> pl.DataFrame:
    """Polars decodes quickly, but trusts each block's count of records, which no checksum covers.

    So the blocks are joined into one that ends in a record of ours, which comes out last only if the counts are right.
    """
    reader: Any = fastavro.block_reader(io.BytesIO(content))
    schema = reader.writer_schema
    bodies, count = [], 0
    for block in reader:
        bodies.append(block.bytes_.getvalue())
        count += block.num_records
        end = block.offset + block.size - AVRO_SYNC_BYTES
        if reader.codec == "snappy" and isal_zlib.crc32(bodies[-1]).to_bytes(4) != content[end - 4 : end]:
            raise ValueError("checksum")
    if not 0 <= count <= sum(map(len, bodies)):
        raise ValueError("count")

    kinds = {
        field["name"]: field["type"] if isinstance(field["type"], list) else [field["type"]]
        for field in schema["fields"]
    }
    columns = [name for name in wanted if name in kinds]
    marked = next(name for name in (*columns, *kinds) if "string" in kinds[name])
    last: Any = fastavro.schemaless_reader(io.BytesIO(next(filter(None, bodies))), schema, None) if count else {}
    fastavro.schemaless_writer(ours := io.BytesIO(), schema, last | {marked: _END})
    bodies.append(ours.getvalue())

    fastavro.writer(start := io.BytesIO(), schema, [])
    sync = start.getvalue()[-AVRO_SYNC_BYTES:]
    for number in (count + 1, sum(map(len, bodies))):
        fastavro.schemaless_writer(start, "long", number)
    table = pl.read_avro(io.BytesIO(b"".join([start.getvalue(), *bodies, sync])), columns=list({*columns, marked}))
    if table[marked][-1] != _END:
        raise ValueError("count")
    return table.head(-1)
