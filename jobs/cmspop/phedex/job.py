"""The day's replica summary: bytes on disk by node, dataset, creation day and group, and each node's copies."""

from datetime import date
from typing import get_args

import polars as pl

from cmspop.daily.accounting import Amount, ReplicaCounts, ReplicaUse
from cmspop.daily.pipeline import Draft, Written
from cmspop.errors import DataError
from cmspop.phedex.layout import COPIES, COPIES_COLUMNS, ON_TAPE
from cmspop.phedex.owners import write_owners
from cmspop.sources import replicas
from cmspop.sources.copies import sum_locks
from cmspop.spark.output import in_one_task, write_csv, write_parquet


def disk_table(volumes: pl.DataFrame, day: date) -> pl.DataFrame:
    row = ["node", "dataset", "created", "group_id"]
    sums = volumes.filter("on_disk").group_by(row).agg(pl.col("bytes").sum()).sort(row)
    created = pl.col("created").dt.strftime("%Y%m%d")
    return sums.select(pl.lit(f"{day:%Y%m%d}"), "node", "dataset", "bytes", created, "group_id")


def whole_on_tape(volumes: pl.DataFrame) -> pl.DataFrame:
    datasets = volumes.group_by("dataset").agg(pl.col("taped").all(), pl.col("on_disk").any())
    return datasets.filter("taped", "on_disk").select("dataset").sort("dataset")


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
    return copies.select(COPIES_COLUMNS).sort("dataset", "node")


def account_for(volumes: pl.DataFrame) -> ReplicaCounts:
    sums = volumes.group_by("use").agg(pl.sum("rows", "bytes")).rows()
    return dict.fromkeys(get_args(ReplicaUse), Amount()) | {use: Amount(rows, size) for use, rows, size in sums}


def sum_replicas(draft: Draft) -> Written:
    storage, day, folder, snapshot = draft.settings.storage, draft.day, draft.folder, draft.inputs["replicas"].folder

    def write(sums: pl.DataFrame) -> Written:
        volumes = sums.drop_nulls("dataset")
        if not volumes["on_disk"].any():
            raise DataError(f"{snapshot} holds no replica of a known dataset on disk")
        write_parquet(storage, whole_on_tape(volumes), f"{folder}/{ON_TAPE}")
        write_parquet(storage, copies_table(volumes), f"{folder}/{COPIES}")
        table = write_csv(storage, disk_table(volumes, day), folder, header=False)
        return Written([table], replicas=account_for(sums))

    written = in_one_task(write, replicas.volumes(draft.spark, draft.inputs).gathered())
    write_owners(draft)
    return written
