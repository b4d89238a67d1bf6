"""Summing copies, whether a catalogue tracks blocks or files."""

import polars as pl


def sum_copies(copies: pl.DataFrame, dataset: str) -> pl.DataFrame:
    """`taped` says whether every block or file in the row has a whole copy on tape, at any node."""
    return add_up(copies.with_columns(taped=pl.col("whole_on_tape").any().over("key")), dataset)


def add_up(sums: pl.DataFrame, dataset: str) -> pl.DataFrame:
    return sums.group_by(dataset, "node", "created", "group_id", "on_disk").agg(
        pl.col("bytes").sum(), pl.col("taped").all()
    )
