"""Each stream's day, reduced to counts by file, site and user."""

import polars as pl

from cmspop.archive.folders import Input
from cmspop.popularity.people_key import PeopleKey
from cmspop.sources import values
from cmspop.sources.access_stream import AccessStream
from cmspop.sources.file_names import with_file_key
from cmspop.spark.chunks import Chunk
from cmspop.spark.context import Spark
from cmspop.spark.frames import DistributedFrame
from cmspop.spark.keys import KEY
from cmspop.spark.scan import scan

# Rows with `outcome` set count records that are not reads, and have no file key.
SCHEMA = pl.Schema(
    {
        **KEY,
        "area": pl.Int8,
        "site": pl.String,
        "user": pl.Int64,
        "job": pl.String,
        "cpu": pl.Int64,
        "outcome": pl.String,
        "note": pl.String,
        "records": pl.Int64,
    }
)


def aggregate_stream(spark: Spark, stream: AccessStream, day_folder: Input, key: PeopleKey) -> DistributedFrame:
    parse = stream.parse

    def narrow(chunk: Chunk) -> pl.DataFrame:
        return count_records(parse(chunk), key)

    return scan(spark, day_folder.files, narrow, SCHEMA)


def count_records(records: pl.DataFrame, key: PeopleKey) -> pl.DataFrame:
    people = records["user"].drop_nulls().unique()
    pseudonyms = [key.hash(name) for name in people.cast(pl.Binary).to_list()]
    reads = records.filter(pl.col("outcome").is_null()).with_columns(
        file=values.catalogue_name(pl.col("file")),
        user=pl.col("user").replace_strict(people, pseudonyms, default=None, return_dtype=pl.Int64),
    )
    keyed = with_file_key(reads.with_columns(area=values.area(pl.col("file"))), "file")
    others = records.drop_nulls("outcome").group_by("outcome", "note").len("records")
    return pl.concat(
        [keyed.group_by("key", "area", "site", "user", "job", "cpu").len("records"), others], how="diagonal"
    )
