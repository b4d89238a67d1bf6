"""128-bit hashes that stand for long names in shuffles and joins."""

from typing import Any

import polars as pl
from polars_hash import NonCryptographicHashingNameSpace as Hashing

KEY: dict[str, Any] = {"key": pl.UInt128}
_PLACE_VALUES = 1 << 32


def key_of(name: pl.Expr, near: pl.Expr | None = None) -> pl.Expr:
    """Names that agree in `near`, which must follow from the name, get keys of the same bucket."""
    key = Hashing(name).xxh3_128()
    if near is not None:
        own_bits = key & pl.lit(2**128 - _PLACE_VALUES, pl.UInt128)
        key = own_bits | _place(Hashing(near).xxh3_64()).cast(pl.UInt128)
    return key.alias("key")


def with_key(table: pl.DataFrame, name: str) -> pl.DataFrame:
    """Replace a column of names by `key`."""
    return table.with_columns(key_of(pl.col(name))).drop(name)


def bucket_of(key: str, buckets: int) -> pl.Expr:
    """For any column of integers."""
    return (_place(pl.col(key)) % buckets).fill_null(0)


def _place(number: pl.Expr) -> pl.Expr:
    return number.cast(pl.UInt32, wrap_numerical=True)
