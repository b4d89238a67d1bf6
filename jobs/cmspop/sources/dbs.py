"""DBS, the catalogue of files, blocks and datasets. Every generation of its dumps has the same columns."""

from collections.abc import Sequence

import polars as pl

from cmspop.archive.folders import Input, Inputs
from cmspop.errors import DataError
from cmspop.sources import values
from cmspop.sources.sqoop import Columns, read_sqoop_csv
from cmspop.spark.chunks import Chunk
from cmspop.spark.context import Spark
from cmspop.spark.scan import KEY, scan, with_key
from cmspop.spark.table import Buckets, Table, combine

_TEXT, _LONG = pl.String, pl.Int64
_DATASET: Columns = {"dataset_id": (0, _LONG), "dataset": (1, _TEXT)}


def _table(spark: Spark, dump: Input, columns: Columns, nullable: Sequence[str] = ()) -> Table:
    """A column called `name` is replaced by its key."""
    keyed = "name" in columns

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = read_sqoop_csv(chunk, columns, nullable)
        return with_key(rows, "name") if keyed else rows

    schema = {name: kind for name, (_, kind) in columns.items() if name != "name"}
    return scan(spark, dump.files, parse, {**KEY, **schema} if keyed else schema)


def _shared(spark: Spark, dump: Input, by: str, columns: Columns, nullable: Sequence[str] = ()) -> Buckets:
    return spark.shared(repr(columns), dump, lambda: _table(spark, dump, columns, nullable).by(by))


def files(spark: Spark, dump: Inputs) -> Buckets:
    """By key: dataset_id, block_id. Invalid files stay, since they were read all the same."""
    return _shared(spark, dump["FILES"], "key", {"name": (1, _TEXT), "dataset_id": (3, _LONG), "block_id": (4, _LONG)})


def file_sizes(spark: Spark, dump: Inputs) -> Buckets:
    """By key: is_valid, dataset_id, file_size."""
    columns: Columns = {"name": (1, _TEXT), "is_valid": (2, _LONG), "dataset_id": (3, _LONG), "file_size": (8, _LONG)}
    return _shared(spark, dump["FILES"], "key", columns, nullable=["is_valid", "file_size"])


def blocks(spark: Spark, dump: Inputs) -> Buckets:
    """By key: block_id, dataset_id."""
    return _shared(spark, dump["BLOCKS"], "key", {"name": (1, _TEXT), "block_id": (0, _LONG), "dataset_id": (2, _LONG)})


def datasets(spark: Spark, dump: Inputs) -> Buckets:
    """By dataset_id: dataset."""
    return _shared(spark, dump["DATASETS"], "dataset_id", _DATASET)


def with_files(rows: pl.DataFrame, files: pl.DataFrame, folder: str) -> pl.DataFrame:
    """Each row with what DBS says of the file that its key names, or with nulls."""
    # The day's files are a small part of the catalogue, which is quicker to filter than to join.
    found = rows.join(files.join(rows, "key", "semi"), "key", "left")
    if found.height > rows.height:
        raise DataError(f"{folder} is damaged: it lists a file twice")
    return found


def with_names(rows: pl.DataFrame, datasets: pl.DataFrame, folder: str) -> pl.DataFrame:
    """With the `dataset` of each `dataset_id`."""
    named = rows.join(datasets, "dataset_id", "left")
    if named.height > rows.height:
        raise DataError(f"{folder} is damaged: it lists a dataset twice")
    if not (lost := named.filter(pl.col("dataset").is_null())["dataset_id"].drop_nulls()).is_empty():
        raise DataError(f"{folder} is damaged: it lacks dataset {lost[0]}, to which FILES refers")
    return named


def eras_and_releases(spark: Spark, dump: Inputs) -> Buckets:
    """Gathered: dataset, era, release. One row for each dataset, with the release of the highest id."""

    def join(
        named: pl.DataFrame, eras: pl.DataFrame, links: pl.DataFrame, configs: pl.DataFrame, releases: pl.DataFrame
    ) -> pl.DataFrame:
        used = links.join(configs, "config_id", "inner").join(releases, "release_id", "inner")
        rows = named.join(eras, "era_id", "left").join(used, "dataset_id", "left").sort("release_id")
        return rows.group_by("dataset").agg(pl.col("era").max(), pl.col("release").last())

    def read() -> Buckets:
        tables = (
            _table(spark, dump["DATASETS"], {**_DATASET, "era_id": (7, _LONG)}, nullable=["era_id"]),
            _table(spark, dump["ACQUISITION_ERAS"], {"era_id": (0, _LONG), "era": (1, _TEXT)}),
            _table(spark, dump["DATASET_OUTPUT_MOD_CONFIGS"], {"dataset_id": (1, _LONG), "config_id": (2, _LONG)}),
            _table(spark, dump["OUTPUT_MODULE_CONFIGS"], {"config_id": (0, _LONG), "release_id": (2, _LONG)}),
            _table(spark, dump["RELEASE_VERSIONS"], {"release_id": (0, _LONG), "release": (1, _TEXT)}),
        )
        return combine(join, *(table.gathered() for table in tables)).gathered()

    return spark.shared("eras and releases", dump["DATASETS"], read)


def events_and_creation(spark: Spark, dump: Inputs) -> Table:
    """dataset, events (of all its files, valid or not), created (the UTC day). Null where DBS does not say."""

    def sum_events(chunk: Chunk) -> pl.DataFrame:
        rows = read_sqoop_csv(chunk, {"dataset_id": (3, _LONG), "events": (7, _LONG)}, nullable=["events"])
        return rows.group_by("dataset_id").sum()

    def join(named: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
        created = (values.number(pl.col("seconds")).min() // 86400).cast(pl.Int32, strict=False).cast(pl.Date)
        rows = named.join(events.group_by("dataset_id").sum(), "dataset_id", "left")
        return rows.group_by("dataset").agg(pl.col("events").max(), created=created)

    events = scan(spark, dump["FILES"].files, sum_events, {"dataset_id": _LONG, "events": _LONG})
    named = _table(spark, dump["DATASETS"], {**_DATASET, "seconds": (12, _TEXT)}, nullable=["seconds"])
    return combine(join, named.by("dataset_id"), events.by("dataset_id"))
