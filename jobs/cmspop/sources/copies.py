"""Summing copies, whether a catalogue tracks blocks or files."""

import polars as pl


def sum_copies(copies: pl.DataFrame, dataset: str) -> pl.DataFrame:
    """`taped` says whether every block or file in the row has a whole copy on tape, at any node."""
    return (
        copies.with_columns(taped=pl.col("whole_on_tape").any().over("key"))
        .group_by(dataset, "node", "created", "group_id", "on_disk")
        .agg(pl.col("bytes").sum(), pl.col("taped").all())
    )
