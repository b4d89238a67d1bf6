"""The archive's three file formats: MONIT's JSON lines, and Sqoop's Avro and CSV."""

import io
import re
from collections.abc import Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import fastavro
import msgspec
import polars as pl
import pyarrow as pa
import pyarrow.csv

from cmspop.archive.folders import Input
from cmspop.errors import DataError
from cmspop.spark.chunks import Chunk

# Producers change their minds about types, so every value is read as text.
Scalar = str | int | float | bool | None
DAMAGED = "damaged"
TEXT = "text"


@cache
def _monit_decoder(keys: tuple[str, ...], lists: tuple[str, ...]) -> tuple[type, msgspec.json.Decoder[Any]]:
    names = [f"field{n}" for n in range(len(keys))]
    fields: list[Any] = [
        (name, Scalar | list[str] if key in lists else Scalar, None) for name, key in zip(names, keys, strict=True)
    ]
    data = msgspec.defstruct("Data", fields, rename=dict(zip(names, keys, strict=True)), gc=False)
    envelope: list[Any] = [("data", data | str | None, None)]
    return data, msgspec.json.Decoder(msgspec.defstruct("Envelope", envelope, gc=False))


def json_lines(chunk: Chunk) -> list[bytes]:
    return [line for line in io.BytesIO(chunk.content) if not line.isspace()]


def read_monit(lines: list[bytes], keys: Sequence[str], lists: Sequence[str] = ()) -> pl.DataFrame:
    """A row for each line: `keys` of its `data` as text; `TEXT` where `data` is one string; and `DAMAGED`.

    The keys in `lists` may hold a list too, which is joined with commas.
    """
    shape, decoder = _monit_decoder(tuple(keys), tuple(lists))
    decode, nothing = decoder.decode, shape()
    damaged = []
    found = []
    for number, line in enumerate(lines):
        try:
            found.append(decode(line).data)
        except (ValueError, RecursionError):
            damaged.append(number)
            found.append(None)
    columns = [pl.Series(TEXT, [data if type(data) is str else None for data in found], pl.String)]
    objects = [data if type(data) is shape else nothing for data in found]
    for n, key in enumerate(keys):
        cells = list(map(attrgetter(f"field{n}"), objects))
        if key in lists:
            cells = [",".join(cell) if type(cell) is list else cell for cell in cells]
        columns.append(pl.Series(key, cells, pl.String, strict=False))
    return pl.DataFrame([*columns, pl.repeat(False, len(lines), eager=True).alias(DAMAGED).scatter(damaged, True)])


def read_avro(chunk: Chunk, required: Sequence[str], optional: Sequence[str] = ()) -> pl.DataFrame:
    """The named fields, with their own types. An optional one that the file lacks is null text."""
    try:
        schema: Any = fastavro.block_reader(io.BytesIO(chunk.content)).writer_schema
        present = {field["name"] for field in schema["fields"]}
        if missing := [name for name in required if name not in present]:
            raise DataError(f"{chunk.path} lacks the field {missing[0]}")
        wanted = [name for name in (*required, *optional) if name in present]
        table = pl.read_avro(io.BytesIO(chunk.content), columns=wanted or [0])
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError, KeyError, TypeError):
        raise DataError(f"{chunk.path} is corrupt: its Avro blocks do not decode") from None
    absent = [pl.lit(None, pl.String).alias(name) for name in optional if name not in present]
    return table.with_columns(absent).select(*required, *optional)


def read_avro_text(chunk: Chunk, fields: Sequence[str]) -> pl.DataFrame:
    """The same shape as `read_monit` gives."""
    return read_avro(chunk, (), fields).cast(pl.String).with_columns(pl.lit(False).alias(DAMAGED))


def read_sqoop_csv(
    chunk: Chunk, columns: Mapping[str, tuple[int, pa.DataType]], nullable: Sequence[str] = ()
) -> pl.DataFrame:
    """Columns by position. Messages never quote a row, because rows hold people's DNs."""
    if not chunk.content.endswith(b"\n"):
        raise DataError(f"{chunk.path} is truncated: its last row breaks off")
    types = {f"f{position}": kind for position, kind in columns.values()}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk.content),
            pyarrow.csv.ReadOptions(use_threads=False, autogenerate_column_names=True),
            pyarrow.csv.ParseOptions(escape_char="\\", newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=list(types), column_types=types, null_values=["null", ""], strings_can_be_null=True
            ),
        )
    except pa.ArrowKeyError:
        raise DataError(f"{chunk.path} is damaged: its rows have too few columns") from None
    except pa.ArrowInvalid as error:
        widths = re.search(r"Expected (\d+) columns, got (\d+)", str(error))
        column = re.search(r"In CSV column #(\d+)", str(error))
        cause = "it is not CSV"
        if widths:
            cause = f"one row has {widths[1]} columns and another {widths[2]}"
        elif column:
            cause = f"column {int(column[1]) + 1} holds a value of the wrong type"
        raise DataError(f"{chunk.path} is damaged: {cause}") from None
    for name, values in zip(columns, table.columns, strict=True):
        if values.null_count and name not in nullable:
            raise DataError(f"{chunk.path} is damaged: a row has no {name}")
    return pl.DataFrame(table.rename_columns(list(columns)))


def check_parts(dump: Input) -> Input:
    """Sqoop numbers a table's parts without gaps, so a gap is a lost part."""
    numbers = {int(found[1]) for file in dump.files if (found := re.match(r"part-m-(\d+)", file.name))}
    if lost := [number for number in range(len(numbers)) if number not in numbers]:
        raise DataError(f"{dump.folder} is damaged: part-m-{lost[0]:05} is missing")
    return dump
