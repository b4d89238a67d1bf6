"""PhEDEx snapshots: one row for each block and node. `cmspop.sources.replicas` describes the tables."""

import polars as pl

from cmspop.archive.folders import Inputs
from cmspop.sources import dbs
from cmspop.sources.copies import sum_copies
from cmspop.sources.sqoop import Columns, check_parts, read_sqoop_csv
from cmspop.spark.chunks import Chunk
from cmspop.spark.context import Spark
from cmspop.spark.scan import KEY, scan, with_key
from cmspop.spark.table import Table, combine

_HOLDING: Columns = {"block": (6, pl.String), "node": (13, pl.String), "node_files": (20, pl.Int64)}
_VOLUME: Columns = {
    "dataset": (1, pl.String),
    "block_files": (8, pl.Int64),
    "node_bytes": (21, pl.Int64),
    "group_id": (25, pl.String),
    "created": (26, pl.Float64),
}


def holdings(spark: Spark, inputs: Inputs) -> Table:
    def parse(chunk: Chunk) -> pl.DataFrame:
        present = read_sqoop_csv(chunk, _HOLDING).filter(pl.col("node_files") > 0)
        return with_key(present.select("block", "node"), "block")

    def join(blocks: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
        return blocks.join(held, "key", "left").select("dataset_id", "block_id", "node")

    held = scan(spark, check_parts(inputs["replicas"]).files, parse, {**KEY, "node": pl.String})
    return combine(join, dbs.blocks(spark, inputs), held.by("key"))


def volumes(spark: Spark, inputs: Inputs) -> Table:
    def parse(chunk: Chunk) -> pl.DataFrame:
        node = pl.col("node")
        rows = read_sqoop_csv(chunk, {**_HOLDING, **_VOLUME}, nullable=["group_id"]).with_columns(
            on_disk=~node.str.contains(r"_(?:MSS|Buffer|Export|Tape)$") & (pl.col("node_files") > 0),
            whole_on_tape=node.str.contains(r"_(?:MSS|Tape)$") & (pl.col("node_files") >= pl.col("block_files")),
            bytes="node_bytes",
            created=(pl.col("created") // 86400).cast(pl.Int32),
        )
        return with_key(rows, "block")

    schema = {**KEY, **dict.fromkeys(["dataset", "node", "group_id"], pl.String), "bytes": pl.Int64, "created": pl.Date}
    schema |= dict.fromkeys(["on_disk", "whole_on_tape"], pl.Boolean)
    copies = scan(spark, check_parts(inputs["replicas"]).files, parse, schema)
    return combine(lambda rows: sum_copies(rows, "dataset"), copies.by("key"))
