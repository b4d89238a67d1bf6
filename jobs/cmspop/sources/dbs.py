"""DBS, the catalogue of files, blocks and datasets. Every generation of its dumps has the same columns.

Its tables are dumped one after another from the live database, so FILES, the last, may know more than the others.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from cmspop.archive.folders import Input, Inputs
from cmspop.archive.incomplete_dumps import IncompleteDumpError
from cmspop.errors import DataError
from cmspop.sources import values
from cmspop.sources.sqoop import Columns, read_sqoop_csv
from cmspop.spark.chunks import Chunk
from cmspop.spark.context import Spark
from cmspop.spark.frames import DistributedFrame, PartitionedFrame, combine
from cmspop.spark.scan import KEY, scan, with_key

_TEXT, _LONG = pl.String, pl.Int64
_DATASET: Columns = {"dataset_id": (0, _LONG), "dataset": (1, _TEXT)}
_FILE: Columns = {"name": (1, _TEXT), "dataset_id": (3, _LONG), "block_id": (4, _LONG)}
# A row of FILES' frame in which `files` is set is no file. It sums some files of a block, and has its id as the key.
_IS_FILE = pl.col("files").is_null()
_BLOCK_KEY = pl.col("block_id").cast(pl.Int128).alias("key")
# CMS makes a few thousand blocks a day, of some twenty million. Many more new ones mean a lost part.
_MOST_NEW_BLOCKS, _MOST_NEW_SHARE = 10_000, 0.005


@dataclass(frozen=True)
class Files:
    """The table FILES of a dump that was found complete."""

    rows: PartitionedFrame  # By key. Read each bucket with the methods below.
    folder: str
    last_dataset: int
    last_block: int
    late_datasets: list[int]  # The ids just below `last_dataset` that DATASETS lacks.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"rows": None}  # Tasks need only the rest.

    @property
    def is_of_new_dataset(self) -> pl.Expr:
        return (pl.col("dataset_id") > self.last_dataset) | pl.col("dataset_id").is_in(self.late_datasets)

    @property
    def is_new(self) -> pl.Expr:
        """Of a dataset or block that was made after its table was dumped. Such a file counts as uncatalogued."""
        return self.is_of_new_dataset | (pl.col("block_id") > self.last_block)

    def listed(self, bucket: pl.DataFrame) -> pl.DataFrame:
        """key, dataset_id, block_id, and the columns that were asked for. New files are among them."""
        return bucket.drop("directory", strict=False).filter(_IS_FILE).drop("files")

    def directories(self, bucket: pl.DataFrame) -> pl.DataFrame:
        """dataset_id, directory. Only for `file_sizes`."""
        return bucket.select("dataset_id", "directory").drop_nulls().unique()

    def add_to(self, rows: pl.DataFrame, bucket: pl.DataFrame) -> pl.DataFrame:
        """Each row with what DBS says of the file that its key names, or with nulls."""
        # The day's files are a small part of the catalogue, which is quicker to filter than to join.
        known = self.listed(bucket.join(rows, "key", "semi")).filter(~self.is_new)
        if (found := rows.join(known, "key", "left")).height > rows.height:
            raise DataError(f"{self.folder} is damaged: it lists a file twice")
        return found


def _table(spark: Spark, dump: Input, columns: Columns, nullable: Sequence[str] = ()) -> DistributedFrame:
    """A column called `name` is replaced by its key."""
    keyed = "name" in columns

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = read_sqoop_csv(chunk, columns, nullable)
        return with_key(rows, "name") if keyed else rows

    return scan(spark, dump.files, parse, _schema(columns), is_csv=True)


def _schema(columns: Columns) -> dict[str, Any]:
    schema = {name: kind for name, (_, kind) in columns.items() if name != "name"}
    return {**KEY, **schema} if "name" in columns else schema


def _shared(spark: Spark, dump: Input, by: str, columns: Columns, nullable: Sequence[str] = ()) -> PartitionedFrame:
    return spark.shared(repr(columns), dump, lambda: _table(spark, dump, columns, nullable).by(by))


def files(spark: Spark, dump: Inputs) -> Files:
    """dataset_id, block_id. Invalid files stay, since they were read all the same."""

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = read_sqoop_csv(chunk, _FILE)
        return pl.concat([with_key(rows, "name"), _sum_blocks(rows)], how="diagonal")

    return _checked_files(spark, dump, parse, _schema(_FILE))


def file_sizes(spark: Spark, dump: Inputs) -> Files:
    """dataset_id, block_id, is_valid, file_size."""
    columns: Columns = {**_FILE, "is_valid": (2, _LONG), "file_size": (8, _LONG)}

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = read_sqoop_csv(chunk, columns, nullable=["is_valid", "file_size"])
        sums = _sum_blocks(rows, pl.first("name")).with_columns(directory=values.directory(pl.col("name")))
        return pl.concat([with_key(rows, "name"), sums], how="diagonal")

    return _checked_files(spark, dump, parse, _schema(columns) | {"is_valid": pl.Int8, "directory": pl.UInt64})


def _sum_blocks(rows: pl.DataFrame, *sums: pl.Expr) -> pl.DataFrame:
    return rows.group_by("block_id", "dataset_id").agg(*sums, files=pl.len()).with_columns(_BLOCK_KEY)


def _checked_files(spark: Spark, dump: Inputs, parse: Callable[[Chunk], pl.DataFrame], schema: dict[str, Any]) -> Files:
    """Raises `IncompleteDumpError`. With a part lost, its files would look unread, and their dataset safe on tape."""
    tables = {name: dump[name] for name in ("FILES", "BLOCKS", "DATASETS")}

    def read() -> Files:
        rows = scan(spark, dump["FILES"].files, parse, schema | {"files": pl.UInt32}, is_csv=True).by("key")
        ids = combine(lambda named: named.select("dataset_id"), datasets(spark, dump)).collect().to_series()
        found = combine(_compare_blocks, rows, _stated_blocks(spark, dump["BLOCKS"])).collect()
        if reason := _incompleteness(found, dump):
            raise IncompleteDumpError(reason, tables)
        return Files(rows, dump["FILES"].folder, _largest(ids), _largest(found["last"]), _gaps_near_the_end(ids))

    return spark.shared(f"FILES {list(schema)}", tuple(tables.values()), read)


def _stated_blocks(spark: Spark, dump: Input) -> PartitionedFrame:
    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = read_sqoop_csv(chunk, {"block_id": (0, _LONG), "stated": (6, _LONG)}, nullable=["stated"])
        return rows.with_columns(_BLOCK_KEY)

    return scan(spark, dump.files, parse, {**KEY, "block_id": _LONG, "stated": _LONG}, is_csv=True).by("key")


def _compare_blocks(files: pl.DataFrame, blocks: pl.DataFrame) -> pl.DataFrame:
    """One row for the bucket. A block may well have more files than stated, since it grew between the two dumps."""
    listed = files.select("block_id", "files").drop_nulls().group_by("block_id").sum()
    is_short = pl.col("files").fill_null(0) < pl.col("stated")
    return blocks.join(listed, "block_id", "left").select(
        blocks=pl.len().cast(_LONG),
        last=pl.max("block_id"),
        short=is_short.sum().cast(_LONG),
        first_short=pl.col("block_id").filter(is_short).min(),
        unknown=pl.lit(listed.join(blocks, "block_id", "anti").height, _LONG),
    )


def _incompleteness(buckets: pl.DataFrame, dump: Inputs) -> str | None:
    blocks, short, unknown = buckets.select(pl.sum("blocks", "short", "unknown")).row(0)
    if short:
        example = int(buckets["first_short"].drop_nulls().sort()[0])
        lack = f"{short:,} of {blocks:,} blocks have fewer files than BLOCKS states, among them block {example}"
        return f"{dump['FILES'].folder} is incomplete: {lack}"
    if unknown > max(_MOST_NEW_BLOCKS, _MOST_NEW_SHARE * blocks):
        return f"{dump['BLOCKS'].folder} is incomplete: it lacks {unknown:,} blocks to which FILES refers"
    return None


def _largest(ids: pl.Series) -> int:
    return int(max(ids.drop_nulls().top_k(1), default=-1))


def _gaps_near_the_end(ids: pl.Series) -> list[int]:
    """DBS takes ids from cached, unordered sequences, so a new dataset's may be a little lower than an older one's."""
    last, reach = _largest(ids), int(_MOST_NEW_SHARE * len(ids))
    return sorted(set(range(last - reach, last)).difference(ids.top_k(reach + 1)))


def blocks(spark: Spark, dump: Inputs) -> PartitionedFrame:
    """By key: block_id, dataset_id, file_count."""
    columns: Columns = {"name": (1, _TEXT), "block_id": (0, _LONG), "dataset_id": (2, _LONG), "file_count": (6, _LONG)}
    return _shared(spark, dump["BLOCKS"], "key", columns, nullable=["file_count"])


def datasets(spark: Spark, dump: Inputs) -> PartitionedFrame:
    """By dataset_id: dataset."""
    return _shared(spark, dump["DATASETS"], "dataset_id", _DATASET)


def with_names(rows: pl.DataFrame, datasets: pl.DataFrame, folder: str) -> pl.DataFrame:
    """With the `dataset` of each `dataset_id`."""
    named = rows.join(datasets, "dataset_id", "left")
    if named.height > rows.height:
        raise DataError(f"{folder} is damaged: it lists a dataset twice")
    if not (lost := named.filter(pl.col("dataset").is_null())["dataset_id"].drop_nulls()).is_empty():
        raise DataError(f"{folder} is damaged: it lacks dataset {lost[0]}, to which FILES refers")
    return named


def eras_and_releases(spark: Spark, dump: Inputs) -> PartitionedFrame:
    """Gathered: dataset, era, release. One row for each dataset, with the release of the highest id."""

    def join(
        named: pl.DataFrame, eras: pl.DataFrame, links: pl.DataFrame, configs: pl.DataFrame, releases: pl.DataFrame
    ) -> pl.DataFrame:
        used = links.join(configs, "config_id", "inner").join(releases, "release_id", "inner")
        rows = named.join(eras, "era_id", "left").join(used, "dataset_id", "left").sort("release_id")
        return rows.group_by("dataset").agg(pl.col("era").max(), pl.col("release").last())

    def read() -> PartitionedFrame:
        tables = (
            _table(spark, dump["DATASETS"], {**_DATASET, "era_id": (7, _LONG)}, nullable=["era_id"]),
            _table(spark, dump["ACQUISITION_ERAS"], {"era_id": (0, _LONG), "era": (1, _TEXT)}),
            _table(spark, dump["DATASET_OUTPUT_MOD_CONFIGS"], {"dataset_id": (1, _LONG), "config_id": (2, _LONG)}),
            _table(spark, dump["OUTPUT_MODULE_CONFIGS"], {"config_id": (0, _LONG), "release_id": (2, _LONG)}),
            _table(spark, dump["RELEASE_VERSIONS"], {"release_id": (0, _LONG), "release": (1, _TEXT)}),
        )
        return combine(join, *(table.gathered() for table in tables)).gathered()

    return spark.shared("eras and releases", dump["DATASETS"], read)


def events_and_creation(spark: Spark, dump: Inputs) -> DistributedFrame:
    """dataset, events (of all its files, valid or not), created (the UTC day). Null where DBS does not say."""

    def sum_events(chunk: Chunk) -> pl.DataFrame:
        columns: Columns = {"dataset_id": (3, _LONG), "block_id": (4, _LONG), "events": (7, _LONG)}
        return _sum_blocks(read_sqoop_csv(chunk, columns, nullable=["events"]), pl.sum("events"))

    def join(named: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
        created = (values.number(pl.col("seconds")).min() // 86400).cast(pl.Int32, strict=False).cast(pl.Date)
        rows = named.join(events.group_by("dataset_id").sum(), "dataset_id", "left")
        return rows.group_by("dataset").agg(pl.col("events").max(), created=created)

    by_block = _checked_files(spark, dump, sum_events, KEY | dict.fromkeys(["dataset_id", "block_id", "events"], _LONG))
    events = combine(lambda rows: rows.group_by("dataset_id").agg(pl.sum("events")), by_block.rows)
    named = _table(spark, dump["DATASETS"], {**_DATASET, "seconds": (12, _TEXT)}, nullable=["seconds"])
    return combine(join, named.by("dataset_id"), events.by("dataset_id"))
