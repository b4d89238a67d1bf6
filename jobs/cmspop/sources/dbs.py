"""DBS, the catalogue of files, blocks and datasets. Every generation of its dumps has the same columns.

Its tables are dumped one after another from the live database, so FILES, the last, may know more than the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from cmspop.archive.catalogues import DBS_FILES
from cmspop.archive.folders import Input, Inputs
from cmspop.archive.incomplete_dumps import IncompleteDumpError
from cmspop.errors import DataError
from cmspop.sources import values
from cmspop.sources.file_names import with_file_key
from cmspop.sources.sqoop import Columns, read_sqoop_csv
from cmspop.spark.chunks import Chunk
from cmspop.spark.context import Spark
from cmspop.spark.frames import DistributedFrame, PartitionedFrame, combine
from cmspop.spark.keys import KEY, with_key
from cmspop.spark.parsed_dumps import ParsedDump, parse_once
from cmspop.spark.scan import scan

_TEXT, _LONG = pl.String, pl.Int64
_DATASET: Columns = {"dataset_id": (0, _LONG), "dataset": (1, _TEXT)}
_FILE: Columns = {
    "name": (1, _TEXT),
    "is_valid": (2, _LONG),
    "dataset_id": (3, _LONG),
    "block_id": (4, _LONG),
    "events": (7, _LONG),
    "file_size": (8, _LONG),
}
_PARSED = {
    "files": pl.Schema(
        {**KEY, "is_valid": pl.Boolean, "directory": pl.UInt64}
        | dict.fromkeys(["dataset_id", "block_id", "events", "file_size"], _LONG)
    ),
    "datasets": pl.Schema({"dataset_id": _LONG, "dataset": _TEXT, "created": pl.Date}),
}
# CMS makes a few thousand blocks a day, of some twenty million. Many more new ones mean a lost part.
_MOST_NEW_BLOCKS, _MOST_NEW_SHARE = 10_000, 0.005


@dataclass(frozen=True)
class Horizon:
    """How far DATASETS and BLOCKS reach. A file beyond them was made after they were dumped."""

    last_dataset: int
    last_block: int
    late_datasets: list[int]  # The ids just below `last_dataset` that DATASETS lacks.

    @property
    def is_of_new_dataset(self) -> pl.Expr:
        return (pl.col("dataset_id") > self.last_dataset) | pl.col("dataset_id").is_in(self.late_datasets)

    @property
    def is_new(self) -> pl.Expr:
        """Such a file counts as uncatalogued."""
        return self.is_of_new_dataset | (pl.col("block_id") > self.last_block)

    def look_up(self, rows: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
        """Each row with what `files` says of the file that its key names, or with nulls."""
        # The day's files are a small part of the catalogue, which is quicker to filter than to join.
        return rows.join(files.join(rows, "key", "semi").filter(~self.is_new), "key", "left")


@dataclass(frozen=True)
class Catalogue:
    """A dump that was found complete."""

    files: PartitionedFrame  # By key, with new and invalid files: the latter were read all the same.
    datasets: PartitionedFrame  # By dataset_id: dataset, created (the UTC day).
    horizon: Horizon

    @property
    def file_ids(self) -> PartitionedFrame:
        return self.files.select("dataset_id", "block_id")

    @property
    def names(self) -> PartitionedFrame:
        return self.datasets.select("dataset")


def catalogue(spark: Spark, inputs: Inputs) -> Catalogue:
    """Raises `IncompleteDumpError`. With a part lost, its files would look unread, and their dataset safe on tape."""
    dump = {name: inputs[name] for name in DBS_FILES.tables}
    parsed = parse_once(spark, "dbs", dump, _PARSED, partial(_parse, dump))
    return Catalogue(parsed.tables["files"], parsed.tables["datasets"], Horizon(**parsed.facts))


def _parse(dump: Inputs, parsed: ParsedDump) -> None:
    spark, folder = parsed.spark, dump["FILES"].folder

    def parse_files(chunk: Chunk) -> pl.DataFrame:
        rows = read_sqoop_csv(chunk, _FILE, nullable=["is_valid", "events", "file_size"])
        return with_file_key(rows.with_columns(pl.col("is_valid").eq_missing(1)), "name", directory=True)

    def each_once(files: pl.DataFrame) -> pl.DataFrame:
        if files["key"].n_unique() < files.height:
            raise DataError(f"{folder} is damaged: it lists a file twice")
        return files

    def with_days(datasets: pl.DataFrame) -> pl.DataFrame:
        days = (values.number(pl.col("seconds")) // 86400).cast(pl.Int32, strict=False)
        return datasets.with_columns(created=days)

    datasets = _table(spark, dump["DATASETS"], {**_DATASET, "seconds": (12, _TEXT)}, nullable=["seconds"])
    datasets_by_id = parsed.add("datasets", with_days, datasets.by("dataset_id", spark.buckets_of_sums))
    ids, names = combine(lambda rows: with_key(rows, "dataset"), datasets_by_id.select("dataset")).collect()
    # Jobs sum by id and publish by name. Half of a dataset could otherwise pass for all of it, and complete on tape.
    if ids.is_duplicated().any() or names.is_duplicated().any():
        raise DataError(f"{dump['DATASETS'].folder} is damaged: it lists a dataset twice")
    rows = scan(spark, dump["FILES"].files, parse_files, _PARSED["files"], is_csv=True)
    files = parsed.add("files", each_once, rows.by("key"))

    stated = _table(spark, dump["BLOCKS"], {"block_id": (0, _LONG), "stated": (6, _LONG)}, nullable=["stated"])
    blocks = stated.by("block_id", spark.buckets_of_sums)
    listed = combine(lambda rows: rows.group_by("block_id").len("files"), files.select("block_id"))
    found = combine(_compare_blocks, listed.like(blocks), blocks).collect()
    if reason := _incompleteness(found, dump):
        raise IncompleteDumpError(reason, dump)
    parsed.facts = vars(Horizon(_largest(ids), _largest(found["last"]), _gaps_near_the_end(ids)))


def _table(spark: Spark, dump: Input, columns: Columns, nullable: Sequence[str] = ()) -> DistributedFrame:
    """A column called `name` is replaced by its key."""
    keyed = "name" in columns
    schema = {name: kind for name, (_, kind) in columns.items() if name != "name"}

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = read_sqoop_csv(chunk, columns, nullable)
        return with_key(rows, "name") if keyed else rows

    return scan(spark, dump.files, parse, KEY | schema if keyed else schema, is_csv=True)


def _compare_blocks(files: pl.DataFrame, blocks: pl.DataFrame) -> pl.DataFrame:
    """One row for the bucket. A block may well have more files than stated, since it grew between the two dumps."""
    listed = files.group_by("block_id").sum()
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
    table = partial(_table, spark, dump["BLOCKS"], columns, nullable=["file_count"])
    return spark.shared("BLOCKS", dump["BLOCKS"], lambda: table().by("key"))


def with_names(rows: pl.DataFrame, datasets: pl.DataFrame, folder: str) -> pl.DataFrame:
    """With the `dataset` of each `dataset_id`."""
    named = rows.join(datasets, "dataset_id", "left")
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

    def sum_events(files: pl.DataFrame) -> pl.DataFrame:
        return files.group_by("dataset_id").agg(pl.sum("events"))

    def join(datasets: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
        return datasets.join(sum_events(events), "dataset_id", "left").select("dataset", "events", "created")

    known = catalogue(spark, dump)
    events = combine(sum_events, known.files.select("dataset_id", "events"))
    return combine(join, known.datasets, events.like(known.datasets))
