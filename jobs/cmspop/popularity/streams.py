"""Each stream's day, reduced to counts by file, site and user."""

import hashlib
import secrets

import polars as pl
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cmspop.archive.folders import Input
from cmspop.sources import aaa, cmssw, eos, jobmonitoring, values
from cmspop.spark.chunks import Chunk
from cmspop.spark.scan import KEY, KEY_SCHEMA, scan, with_key

_PARSERS = {"aaa": aaa.parse, "cmssw": cmssw.parse, "crab": jobmonitoring.parse, "eos": eos.parse}
# `records` counts the records behind a row, and `accesses` those of them that are not repeats.
# A row that is no read has an `outcome` and a `note`, and the key of no file.
SCHEMA = (
    f"{KEY_SCHEMA}, area byte, site string, user long, job string, cpu long, "
    "outcome string, note string, records long, accesses long"
)


def aggregate_stream(spark: SparkSession, stream: str, day_folder: Input) -> DataFrame:
    parse = _PARSERS[stream]
    # Users are only ever compared within one stream and day, so the key is made here and stored nowhere.
    secret = secrets.token_bytes(16)

    def narrow(chunk: Chunk) -> pl.DataFrame:
        return _count(parse(chunk), secret)

    counts = scan(spark, day_folder.files, narrow, SCHEMA)
    return _once_per_job(counts) if stream == "crab" else counts


def _count(records: pl.DataFrame, secret: bytes) -> pl.DataFrame:
    people = records["user"].drop_nulls().unique()
    pseudonyms = [
        int.from_bytes(hashlib.blake2b(name, key=secret, digest_size=8).digest(), signed=True)
        for name in people.cast(pl.Binary).to_list()
    ]
    is_read = pl.col("outcome").is_null()
    counts = (
        records.lazy()
        .with_columns(
            file=values.catalogue_name(pl.col("file")),
            user=pl.col("user").replace_strict(people, pseudonyms, default=None, return_dtype=pl.Int64),
        )
        .with_columns(pl.when(is_read).then(pl.col("file", "site", "user", "job", "cpu")))
        .group_by("file", "site", "user", "job", "cpu", "outcome", "note")
        .agg(records=pl.len().cast(pl.Int64))
        .select(pl.col("file").fill_null(""), values.area(pl.col("file")).alias("area"), pl.exclude("file"))
        .with_columns(accesses="records")
    )
    return with_key(counts.collect(), "file")


def _once_per_job(counts: DataFrame) -> DataFrame:
    """JobMonitoring repeats a job's file once for each of the job's blocks."""
    merged = (
        counts.repartition(*KEY)  # What the join with the catalogue needs anyway.
        .groupBy(*KEY, "area", "job", "outcome", "note")
        .agg(*(F.max(name).alias(name) for name in ("site", "user", "cpu")), F.sum("records").alias("records"))
    )
    accesses = F.when(F.col("outcome").isNull(), F.lit(1)).otherwise(F.col("records"))
    return merged.withColumn("accesses", accesses).select(counts.columns)
