"""PhEDEx snapshots: one row for each block and node. `cmspop.sources.replicas` describes the tables."""

import polars as pl

from cmspop.archive.folders import Inputs
from cmspop.errors import DataError
from cmspop.sources import dbs
from cmspop.sources.copies import VOLUMES, add_up
from cmspop.sources.sqoop import Columns, read_sqoop_csv
from cmspop.spark.chunks import Chunk
from cmspop.spark.context import Spark
from cmspop.spark.frames import PartitionedFrame, combine
from cmspop.spark.keys import KEY, with_key
from cmspop.spark.scan import scan

_HOLDING: Columns = {"block": (6, pl.String), "node": (13, pl.String), "node_files": (20, pl.Int64)}
_VOLUME: Columns = {
    "dataset": (1, pl.String),
    "block_files": (8, pl.Int64),
    "node_bytes": (21, pl.Int64),
    "group_id": (25, pl.String),
    "created": (26, pl.Float64),
}


def holdings(spark: Spark, inputs: Inputs, datasets: pl.DataFrame, like: PartitionedFrame) -> PartitionedFrame:
    def parse(chunk: Chunk) -> pl.DataFrame:
        present = read_sqoop_csv(chunk, _HOLDING).filter(pl.col("node_files") > 0)
        return with_key(present.select("block", "node"), "block")

    def join(blocks: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
        wanted = blocks.join(datasets, "dataset_id", "semi")
        return wanted.join(held, "key", "left").select("dataset_id", "block_id", pl.col("node").cast(pl.Categorical))

    def read() -> PartitionedFrame:
        return scan(spark, inputs["replicas"].files, parse, {**KEY, "node": pl.String}, is_csv=True).by("key")

    return combine(join, dbs.blocks(spark, inputs), spark.shared("replicas", inputs["replicas"], read)).like(like)


def volumes(spark: Spark, inputs: Inputs) -> PartitionedFrame:
    def parse(chunk: Chunk) -> pl.DataFrame:
        node, is_present = pl.col("node"), pl.col("node_files") > 0
        rows = read_sqoop_csv(chunk, {**_HOLDING, **_VOLUME}, nullable=["group_id"]).with_columns(
            use=pl.when(is_present).then(pl.lit("used")).otherwise(pl.lit("not_available")),
            on_disk=~node.str.contains(r"_(?:MSS|Buffer|Export|Tape)$") & is_present,
            whole_on_tape=node.str.contains(r"_(?:MSS|Tape)$") & (pl.col("node_files") >= pl.col("block_files")),
            bytes="node_bytes",
            files=pl.min_horizontal("node_files", "block_files"),
            created=(pl.col("created") // 86400).cast(pl.Int32),
        )
        return with_key(rows, "block")

    def add_blocks(replicas: pl.DataFrame, blocks: pl.DataFrame | None = None) -> pl.DataFrame:
        if replicas.select("key", "node").is_duplicated().any():
            raise DataError(f"{folder} is damaged: it lists a replica twice")
        is_known = pl.lit(None, pl.Boolean)
        if blocks is not None:
            replicas = replicas.join(blocks.group_by("key").agg(pl.max("file_count")), "key", "left")
            is_known = (pl.col("file_count") >= pl.col("block_files")).fill_null(False)
        copies = replicas.with_columns(
            rows=pl.lit(1, pl.Int64),
            expected_files=pl.when(pl.col("key").is_first_distinct()).then(pl.max("block_files").over("key")),
            taped=pl.col("whole_on_tape").any().over("key"),
            catalogued=is_known,
            accessed=pl.lit(None, pl.Date),
            locked_bytes=pl.lit(None, pl.Int64),
            locks=pl.lit(None, pl.Int64),
        )
        return with_key(add_up(copies, "dataset").with_columns(name="dataset"), "name").cast(VOLUMES)

    folder = inputs["replicas"].folder
    schema = {**KEY, **dict.fromkeys(["dataset", "use", "node", "group_id"], pl.String), "created": pl.Date}
    schema |= dict.fromkeys(["bytes", "files", "block_files"], pl.Int64)
    schema |= dict.fromkeys(["on_disk", "whole_on_tape"], pl.Boolean)
    replicas = scan(spark, inputs["replicas"].files, parse, schema, is_csv=True).by("key")
    sums = combine(add_blocks, replicas, *([dbs.blocks(spark, inputs)] if "BLOCKS" in inputs else []))
    # A dataset's blocks are spread over the buckets, so their sums must meet once more.
    return sums.by("key")
