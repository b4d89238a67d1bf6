"""Sqoop's dumps of database tables, and their CSV."""

import re
from collections.abc import Mapping, Sequence

import polars as pl
import pyarrow as pa
import pyarrow.csv

from cmspop.errors import DataError
from cmspop.spark.chunks import Chunk

Columns = Mapping[str, tuple[int, type[pl.DataType]]]  # Each name's position and type.
_ARROW_TYPES = {pl.String: pa.large_string(), pl.Int64: pa.int64(), pl.Float64: pa.float64()}


def read_sqoop_csv(chunk: Chunk, columns: Columns, nullable: Sequence[str] = ()) -> pl.DataFrame:
    """Columns by position. Messages never quote a row, because rows hold people's DNs."""
    if chunk.is_avro:
        raise DataError(f"{chunk.path} is Avro, where CSV is expected")
    if not chunk.content.endswith(b"\n"):
        raise DataError(f"{chunk.path} is truncated: its last row breaks off")
    text = chunk.content if chunk.content.isascii() else chunk.content.decode("utf-8-sig", "replace").encode()
    types = {f"f{position}": _ARROW_TYPES[kind] for position, kind in columns.values()}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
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
