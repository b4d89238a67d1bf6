"""The day's replica summary: bytes on disk by node, dataset, creation day and group."""

from datetime import date

import polars as pl

from cmspop.daily.pipeline import Draft, Written
from cmspop.errors import DataError
from cmspop.phedex.layout import ON_TAPE
from cmspop.sources import replicas
from cmspop.spark.output import in_one_task, write_csv, write_parquet


def disk_table(volumes: pl.DataFrame, day: date) -> pl.DataFrame:
    row = ["node", "dataset", "created", "group_id"]
    sums = volumes.filter("on_disk").group_by(row).agg(pl.col("bytes").sum()).sort(row)
    created = pl.col("created").dt.strftime("%Y%m%d")
    return sums.select(pl.lit(f"{day:%Y%m%d}"), "node", "dataset", "bytes", created, "group_id")


def whole_on_tape(volumes: pl.DataFrame) -> pl.DataFrame:
    datasets = volumes.group_by("dataset").agg(pl.col("taped").all(), pl.col("on_disk").any())
    return datasets.filter("taped", "on_disk").select("dataset").sort("dataset")


def sum_replicas(draft: Draft) -> Written:
    storage, day, folder, snapshot = draft.settings.storage, draft.day, draft.folder, draft.inputs["replicas"].folder

    def write(volumes: pl.DataFrame) -> Written:
        if not volumes["on_disk"].any():
            raise DataError(f"{snapshot} holds no replica of a known dataset on disk")
        write_parquet(storage, whole_on_tape(volumes), f"{folder}/{ON_TAPE}")
        return Written([write_csv(storage, disk_table(volumes, day), folder, header=False)])

    return in_one_task(write, replicas.volumes(draft.spark, draft.inputs).gathered())
