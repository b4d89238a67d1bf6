"""The one shape that every access stream is read into."""

import polars as pl

from cmspop.sources import values
from cmspop.sources.monit_json import DAMAGED
from cmspop.spark.chunks import Chunk
from cmspop.spark.readings import NOT_RECORDS

_NOTHING = pl.lit(None, pl.String)


def accesses(
    records: pl.DataFrame,
    chunk: Chunk,
    *,
    file: pl.Expr,
    file_field: str,
    user: pl.Expr,
    site: pl.Expr = _NOTHING,
    not_a_read: pl.Expr = _NOTHING,
    job: pl.Expr = _NOTHING,
    cpu: pl.Expr = _NOTHING,
) -> pl.DataFrame:
    """A row for each record. `outcome` is null for a read; else `note` says why it is none.

    `not_a_read` gives the reason, or null for a read.
    """
    stated = records.lazy().select(
        DAMAGED,
        file=values.text(file),
        site=site,
        user=user,
        job=job,
        cpu=values.millionths(cpu),
        reason=not_a_read,
    )
    unreadable = (
        pl.when(DAMAGED)
        .then(pl.lit(f"{NOT_RECORDS} in {chunk.path}"))
        .when(pl.col("reason").is_null() & pl.col("file").is_null())
        .then(pl.lit(f"lack the field {file_field} in {chunk.path}"))
    )
    return stated.select("file", "site", "user", "job", "cpu", *values.outcome(unreadable, pl.col("reason"))).collect()
