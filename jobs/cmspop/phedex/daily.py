"""The day's replica summary: bytes on disk by node, dataset, creation day and group."""

from collections.abc import Iterator, Mapping
from datetime import date

import polars as pl
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from cmspop import stored
from cmspop.archive.folders import Inputs
from cmspop.errors import DataError
from cmspop.phedex.layout import ON_TAPE
from cmspop.pipelines import PHEDEX
from cmspop.publishing import publish
from cmspop.settings import Settings
from cmspop.sources import replicas
from cmspop.spark.daily import Outcome, each_day
from cmspop.spark.scan import KEY
from cmspop.spark.session import spark_session
from cmspop.spark.shared_dumps import SharedDumps
from cmspop.spark.tables import to_driver, write_csv, write_side_table
from cmspop.summary import SUMMARY, Summary


def sum_copies(copies: DataFrame) -> DataFrame:
    """dataset, node, created, group_id, on_disk, bytes, taped: whether all in the row has a whole copy on tape."""
    return (
        copies.withColumn("taped", F.max("whole_on_tape").over(Window.partitionBy(*KEY)))
        .groupBy("dataset", "node", "created", "group_id", "on_disk")
        .agg(F.sum("bytes").alias("bytes"), F.min("taped").alias("taped"))
    )


def disk_table(sums: DataFrame, day: date) -> DataFrame:
    order = ["node", "dataset", "created", "group_id"]
    ordered = sums.where("on_disk").repartition(1).sortWithinPartitions(*order)
    created = F.date_format(F.date_from_unix_date("created"), "yyyyMMdd")
    return ordered.select(F.lit(f"{day:%Y%m%d}"), "node", "dataset", F.coalesce("bytes", F.lit(0)), created, "group_id")


def run(settings: Settings, days: Mapping[date, Inputs]) -> Iterator[Outcome]:
    with spark_session(settings, "phedex") as spark, SharedDumps(days.values()) as dumps:

        def summarise(day: date, inputs: Inputs) -> Summary:
            sums = sum_copies(replicas.copies(spark, inputs, dumps)).persist()
            try:
                return _publish(settings, day, inputs, sums)
            finally:
                sums.unpersist()

        yield from each_day(spark, settings, PHEDEX, days, summarise)


def _publish(settings: Settings, day: date, inputs: Inputs, sums: DataFrame) -> Summary:
    by_dataset = sums.groupBy("dataset").agg(F.min("taped").alias("taped"), F.max("on_disk").alias("on_disk"))
    on_disk = to_driver(by_dataset).filter("on_disk")
    if on_disk.is_empty():
        raise DataError(f"{inputs['replicas'].folder} holds no replica of a known dataset on disk")
    if on_disk["dataset"].has_nulls():
        source = inputs.get("DATASETS", inputs["replicas"])
        raise DataError(f"{source.folder} is damaged: it has no name for a dataset that is on disk")
    with publish(PHEDEX.folder(settings, day)) as draft:
        rows, digest = write_csv(disk_table(sums, day), draft, header=False)
        write_side_table(on_disk.filter(pl.col("taped")).select("dataset").sort("dataset"), f"{draft}/{ON_TAPE}")
        summary = Summary(day=day, inst=settings.inst, streams={}, inputs=inputs, rows=rows, digest=digest)
        stored.save(f"{draft}/{SUMMARY}", summary)
    return summary
