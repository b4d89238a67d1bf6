"""From files to datasets and sites: the join with the catalogues, and the accounting that checks it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cmspop.archive.folders import Inputs
from cmspop.errors import DataError
from cmspop.popularity.catalogue import Catalogue
from cmspop.sources.values import AREAS, UNKNOWN
from cmspop.spark.scan import KEY
from cmspop.spark.tables import to_driver
from cmspop.summary import Counts, account

SCHEMA = "stream string, site string, dataset string, accesses long, users long, cpu long"
_ROW = ["stream", "site", "dataset_id"]


@dataclass(frozen=True)
class MappedDay:
    rows: DataFrame  # SCHEMA
    reads: pl.DataFrame  # stream, dataset, accesses: each access once, however many sites hold the file.
    counts: dict[str, Counts]


@contextmanager
def map_sites(streams: Mapping[str, DataFrame], catalogue: Catalogue, inputs: Inputs) -> Iterator[MappedDay]:
    labelled = [table.withColumn("stream", F.lit(name)) for name, table in streams.items()]
    matched = match_files(reduce(DataFrame.unionByName, labelled), catalogue.files).persist()
    try:
        datasets = F.broadcast(catalogue.datasets)
        reads, counts = _account(to_driver(tally(matched, datasets)), list(streams), inputs)
        accesses = matched.where(F.col("dataset_id").isNotNull())
        if catalogue.holders is not None:
            accesses = at_holders(accesses, catalogue.holders)
        rows = count_rows(accesses, matched).join(datasets, "dataset_id", "inner")
        yield MappedDay(rows.select("stream", "site", "dataset", "accesses", "users", "cpu"), reads, counts)
    finally:
        matched.unpersist()


def match_files(counts: DataFrame, files: DataFrame) -> DataFrame:
    """Each row with its file's dataset and block, null where DBS does not know the file."""
    # Listing a file twice would count it twice, so `listings` is there to be checked.
    wanted = files.groupBy(*KEY).agg(
        F.max("dataset_id").alias("dataset_id"), F.max("block_id").alias("block_id"), F.count("*").alias("listings")
    )
    return counts.hint("shuffle_hash").join(wanted, KEY, "left").drop(*KEY)


def tally(matched: DataFrame, datasets: DataFrame) -> DataFrame:
    sums = matched.groupBy("stream", "outcome", "note", "area", "dataset_id").agg(
        F.sum("records").alias("records"), F.sum("accesses").alias("accesses"), F.max("listings").alias("listings")
    )
    return sums.join(datasets, "dataset_id", "left")


def at_holders(accesses: DataFrame, holders: DataFrame) -> DataFrame:
    """EOS reports no site, so its access stands once at each site that holds the file's block."""
    is_eos = F.col("stream") == "eos"
    held = accesses.where(is_eos).join(holders.hint("shuffle_hash"), "block_id", "left")
    placed = held.withColumn("site", F.coalesce("holder", F.lit(UNKNOWN))).drop("holder")
    return accesses.where(~is_eos).unionByName(placed)


def count_rows(accesses: DataFrame, matched: DataFrame) -> DataFrame:
    # A job's CPU time goes once to each row that the job falls in, however many of its files do.
    jobs = matched.where(F.col("cpu").isNotNull() & F.col("dataset_id").isNotNull())
    cpu = jobs.groupBy(*_ROW, "job").agg(F.max("cpu").alias("cpu")).drop("job")
    both = accesses.select(*_ROW, "user", "accesses").unionByName(cpu, allowMissingColumns=True)
    by_user = (
        both.repartition(*_ROW)
        .groupBy(*_ROW, "user")
        .agg(F.sum("accesses").alias("accesses"), F.sum("cpu").alias("cpu"))
    )
    return by_user.groupBy(*_ROW).agg(
        F.sum("accesses").alias("accesses"), F.count("user").alias("users"), F.sum("cpu").alias("cpu")
    )


def _account(sums: pl.DataFrame, streams: list[str], inputs: Inputs) -> tuple[pl.DataFrame, dict[str, Counts]]:
    known = sums.filter(pl.col("dataset_id").is_not_null())
    if (known["listings"] > 1).any():
        raise DataError(f"{inputs['FILES'].folder} is damaged: it lists a file twice")
    if known["dataset"].has_nulls():
        lost = known.filter(pl.col("dataset").is_null())["dataset_id"][0]
        raise DataError(f"{inputs['DATASETS'].folder} is damaged: it lacks dataset {lost}, to which FILES refers")
    if known.select("stream", "area", "dataset_id").is_duplicated().any():
        raise DataError(f"{inputs['DATASETS'].folder} is damaged: it lists a dataset twice")

    in_dbs = pl.when(pl.col("dataset_id").is_null()).then(pl.lit("uncatalogued")).otherwise(pl.lit("counted"))
    area = pl.col("area").replace_strict(dict(enumerate(f"/store/{name}" for name in AREAS)), default=None)
    fates = (
        sums.with_columns(pl.col("outcome").fill_null(in_dbs), pl.col("note").fill_null(area))
        .group_by("stream", "outcome", "note")
        .agg(pl.col("records", "accesses").sum())
        .sort("note")
    )
    counts = {}
    for stream in streams:
        own = fates.filter(stream=stream)
        repeats = ("duplicate", None, int((own["records"] - own["accesses"]).sum()))
        counts[stream] = account(
            stream, inputs[stream].folder, [*own.select("outcome", "note", "accesses").rows(), repeats]
        )
    return known.group_by("stream", "dataset").agg(pl.col("accesses").sum()).sort("stream", "dataset"), counts
