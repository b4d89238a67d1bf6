"""Summing copies, whether a catalogue tracks blocks or files."""

import polars as pl

GROUP = ["use", "node", "created", "group_id", "on_disk"]  # With the dataset.


def with_taped(copies: pl.DataFrame) -> pl.DataFrame:
    """`taped` says whether the row's block or file has a whole copy on tape, at any node."""
    return copies.with_columns(taped=pl.col("whole_on_tape").any().over("key"))


def sum_locks() -> list[pl.Expr]:
    """Null, and not 0, where the catalogue says nothing of locks: 0 would mean that anybody may delete the copy."""
    return [pl.when(pl.col("locks").count() > 0).then(pl.sum(name)) for name in ("locked_bytes", "locks")]


def add_up(sums: pl.DataFrame, dataset: str) -> pl.DataFrame:
    """`files` are those that the node holds. `expected_files` has each file of the dataset in just one of its rows."""
    return sums.group_by(dataset, *GROUP).agg(
        pl.sum("rows", "bytes", "files", "expected_files"),
        *sum_locks(),
        pl.max("accessed"),
        pl.min("taped", "catalogued"),
    )
