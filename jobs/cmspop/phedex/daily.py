"""The day's replica summary: bytes on disk by node, dataset, creation day and group."""

from datetime import date

import polars as pl

from cmspop.archive.folders import Inputs
from cmspop.daily.pipeline import PHEDEX
from cmspop.daily.replacing import publish_day, save_summary
from cmspop.daily.summary import Summary
from cmspop.errors import DataError
from cmspop.phedex.layout import ON_TAPE
from cmspop.settings import Settings
from cmspop.sources import replicas
from cmspop.spark.context import Spark
from cmspop.spark.output import in_one_task, write_csv, write_parquet


def disk_table(volumes: pl.DataFrame, day: date) -> pl.DataFrame:
    row = ["node", "dataset", "created", "group_id"]
    sums = volumes.filter("on_disk").group_by(row).agg(pl.col("bytes").sum()).sort(row)
    created = pl.col("created").dt.strftime("%Y%m%d")
    return sums.select(pl.lit(f"{day:%Y%m%d}"), "node", "dataset", "bytes", created, "group_id")


def whole_on_tape(volumes: pl.DataFrame) -> pl.DataFrame:
    datasets = volumes.group_by("dataset").agg(pl.col("taped").all(), pl.col("on_disk").any())
    return datasets.filter("taped", "on_disk").select("dataset").sort("dataset")


def make_day(spark: Spark, settings: Settings, day: date, inputs: Inputs, force: bool) -> Summary:
    snapshot = inputs["replicas"].folder
    with publish_day(settings, PHEDEX, day, force) as draft:

        def write(volumes: pl.DataFrame) -> tuple[int, str]:
            if not volumes["on_disk"].any():
                raise DataError(f"{snapshot} holds no replica of a known dataset on disk")
            write_parquet(whole_on_tape(volumes), f"{draft}/{ON_TAPE}")
            return write_csv(disk_table(volumes, day), draft, header=False)

        rows, digest = in_one_task(write, replicas.volumes(spark, inputs).gathered())
        summary = Summary(day=day, inst=settings.inst, streams={}, inputs=inputs, rows=rows, digest=digest)
        save_summary(draft, summary)
    return summary
