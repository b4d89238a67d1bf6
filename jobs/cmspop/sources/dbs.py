"""DBS, the catalogue of files, blocks and datasets. Every generation of its dumps has the same columns."""

from collections.abc import Mapping, Sequence

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cmspop.archive.folders import Input, Inputs
from cmspop.sources.sqoop import check_parts, read_sqoop_csv
from cmspop.spark.chunks import Chunk
from cmspop.spark.scan import KEY_SCHEMA, scan, with_key

_TEXT, _LONG = pa.string(), pa.int64()
_SPARK_TYPES = {_TEXT: "string", _LONG: "long"}


def _table(
    spark: SparkSession, dump: Input, columns: Mapping[str, tuple[int, pa.DataType]], nullable: Sequence[str] = ()
) -> DataFrame:
    """A column called `name` is replaced by its 128-bit key."""
    keyed = "name" in columns

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = read_sqoop_csv(chunk, columns, nullable)
        return with_key(rows, "name") if keyed else rows

    fields = [f"{name} {_SPARK_TYPES[kind]}" for name, (_, kind) in columns.items() if name != "name"]
    return scan(spark, check_parts(dump).files, parse, ", ".join([KEY_SCHEMA, *fields] if keyed else fields))


def files(spark: SparkSession, dump: Inputs) -> DataFrame:
    """key, dataset_id, block_id. Invalid files stay, since they were read all the same."""
    return _table(spark, dump["FILES"], {"name": (1, _TEXT), "dataset_id": (3, _LONG), "block_id": (4, _LONG)})


def file_sizes(spark: SparkSession, dump: Inputs) -> DataFrame:
    """key, is_valid, dataset_id, file_size."""
    columns = {"name": (1, _TEXT), "is_valid": (2, _LONG), "dataset_id": (3, _LONG), "file_size": (8, _LONG)}
    return _table(spark, dump["FILES"], columns, nullable=["is_valid", "file_size"])


def blocks(spark: SparkSession, dump: Inputs) -> DataFrame:
    """key, block_id."""
    return _table(spark, dump["BLOCKS"], {"name": (1, _TEXT), "block_id": (0, _LONG)})


def datasets(spark: SparkSession, dump: Inputs) -> DataFrame:
    """dataset_id, dataset."""
    return _table(spark, dump["DATASETS"], {"dataset_id": (0, _LONG), "dataset": (1, _TEXT)})


def eras_and_releases(spark: SparkSession, dump: Inputs) -> DataFrame:
    """dataset, era, release: one row for each dataset, with the release of the highest id."""
    columns = {"dataset_id": (0, _LONG), "dataset": (1, _TEXT), "era_id": (7, _LONG)}
    named = _table(spark, dump["DATASETS"], columns, nullable=["era_id"])
    eras = _table(spark, dump["ACQUISITION_ERAS"], {"era_id": (0, _LONG), "era": (1, _TEXT)})
    links = _table(spark, dump["DATASET_OUTPUT_MOD_CONFIGS"], {"dataset_id": (1, _LONG), "config_id": (2, _LONG)})
    configs = _table(spark, dump["OUTPUT_MODULE_CONFIGS"], {"config_id": (0, _LONG), "release_id": (2, _LONG)})
    releases = _table(spark, dump["RELEASE_VERSIONS"], {"release_id": (0, _LONG), "release": (1, _TEXT)})
    used = links.join(configs, "config_id", "inner").join(releases, "release_id", "inner")
    return (
        named.join(eras, "era_id", "left")
        .join(used, "dataset_id", "left")
        .groupBy("dataset")
        .agg(F.max("era").alias("era"), F.max_by("release", "release_id").alias("release"))
    )


def events_and_creation(spark: SparkSession, dump: Inputs) -> DataFrame:
    """dataset, events (of all its files, valid or not), created (the UTC day). Null where DBS does not say."""

    def sum_events(chunk: Chunk) -> pl.DataFrame:
        rows = read_sqoop_csv(chunk, {"dataset_id": (3, _LONG), "events": (7, _LONG)}, nullable=["events"])
        return rows.group_by("dataset_id").sum()

    events = scan(spark, check_parts(dump["FILES"]).files, sum_events, "dataset_id long, events long")
    columns = {"dataset_id": (0, _LONG), "dataset": (1, _TEXT), "seconds": (12, _TEXT)}
    day_number = F.floor(F.min(F.col("seconds").try_cast("double")) / 86400).try_cast("int")
    return (
        _table(spark, dump["DATASETS"], columns, nullable=["seconds"])
        .join(events, "dataset_id", "left")
        .groupBy("dataset")
        .agg(F.sum("events").alias("events"), F.date_from_unix_date(day_number).alias("created"))
    )
