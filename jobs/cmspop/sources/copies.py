"""Summing copies, whether a catalogue tracks blocks or files."""

from typing import get_args

import polars as pl

from cmspop.sources.replica_use import ReplicaUse

VOLUMES = pl.Schema(
    {
        "dataset": pl.Categorical(),  # A day has millions of these rows, and a few hundred thousand long names.
        "use": pl.Enum(get_args(ReplicaUse)),
        "node": pl.Categorical(),
        "created": pl.Date(),
        "group_id": pl.Categorical(),
        "on_disk": pl.Boolean(),
        "rows": pl.Int64(),
        "bytes": pl.Int64(),
        "files": pl.Int64(),
        "expected_files": pl.Int64(),
        "locked_bytes": pl.Int64(),
        "locks": pl.Int64(),
        "accessed": pl.Date(),
        "taped": pl.Boolean(),  # Whether all that the row stands for has a whole copy on tape, at any node.
        "catalogued": pl.Boolean(),
    }
)
GROUP = ["use", "node", "created", "group_id", "on_disk"]  # With the dataset.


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
