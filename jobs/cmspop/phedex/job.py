"""The day's replica summary: bytes on disk by node, dataset, creation day and group, and each node's copies."""

from collections.abc import Iterator
from datetime import date
from typing import get_args

import polars as pl

from cmspop.daily.accounting import Amount, ReplicaCounts
from cmspop.daily.pipeline import Draft, Written
from cmspop.errors import DataError
from cmspop.phedex.layout import COPIES, COPIES_COLUMNS, ON_TAPE
from cmspop.phedex.owners import locked_copies, write_owners
from cmspop.sources import replicas
from cmspop.sources.copies import sum_locks
from cmspop.sources.replica_use import ReplicaUse
from cmspop.spark.frames import combine
from cmspop.spark.output import as_text, in_one_task, in_order, write_csv, write_parquet

_ROW = ["node", "dataset", "created", "group_id"]


def on_disk(volumes: pl.DataFrame) -> pl.DataFrame:
    return volumes.filter("on_disk").group_by(_ROW).agg(pl.sum("bytes"))


def disk_table(sums: pl.DataFrame, day: date) -> Iterator[pl.DataFrame]:
    """A node at a time, because sorting takes several times the memory of its rows."""
    days = sums["created"].unique()  # Formatting is slow, and there are few.
    created = pl.col("created").replace_strict(days, days.dt.strftime("%Y%m%d"), return_dtype=pl.String)
    for node in sums["node"].unique().sort():
        rows = in_order(sums.filter(node=node), *_ROW)
        yield rows.select(pl.lit(f"{day:%Y%m%d}"), "node", "dataset", "bytes", created, "group_id")


def whole_on_tape(volumes: pl.DataFrame) -> pl.DataFrame:
    datasets = volumes.group_by("dataset").agg(pl.col("taped").all(), pl.col("on_disk").any())
    return datasets.filter("taped", "on_disk").select("dataset")


def copies_table(volumes: pl.DataFrame) -> pl.DataFrame:
    of_dataset = volumes.group_by("dataset").agg(pl.sum("expected_files"), pl.min("catalogued"))
    held = volumes.filter(use="used").drop_nulls("node")
    copies = held.group_by("dataset", "node", "on_disk").agg(
        pl.sum("bytes", "files"),
        *sum_locks(),
        pl.max("accessed"),
        since=pl.min("created"),
        newest=pl.max("created"),
    )
    copies = copies.join(of_dataset, "dataset", "inner").with_columns(
        complete=pl.col("files") >= pl.col("expected_files")
    )
    return copies.select(COPIES_COLUMNS)


def sum_uses(volumes: pl.DataFrame) -> pl.DataFrame:
    return volumes.group_by("use").agg(pl.sum("rows", "bytes"))


def account_for(uses: pl.DataFrame) -> ReplicaCounts:
    found = {use: Amount(rows, size) for use, rows, size in sum_uses(uses).rows()}
    return dict.fromkeys(get_args(ReplicaUse), Amount()) | found


def sum_replicas(draft: Draft) -> Written:
    storage, day, folder, snapshot = draft.settings.storage, draft.day, draft.folder, draft.inputs["replicas"].folder

    def write_table(sums: pl.DataFrame, uses: pl.DataFrame) -> Written:
        if sums.is_empty():
            raise DataError(f"{snapshot} holds no replica of a known dataset on disk")
        table = write_csv(storage, disk_table(sums, day), folder, header=False)
        return Written([table], replicas=account_for(uses))

    def write_side_files(copies: pl.DataFrame, on_tape: pl.DataFrame) -> None:
        write_parquet(storage, as_text(in_order(copies, "dataset", "node")), f"{folder}/{COPIES}")
        write_parquet(storage, as_text(on_tape).sort("dataset"), f"{folder}/{ON_TAPE}")

    volumes = replicas.volumes(draft.spark, draft.inputs)
    written = in_one_task(write_table, *(combine(table, volumes).gathered() for table in (on_disk, sum_uses)))
    in_one_task(write_side_files, *(combine(table, volumes).gathered() for table in (copies_table, whole_on_tape)))
    write_owners(draft, combine(lambda rows: locked_copies(copies_table(rows)), volumes))
    return written
