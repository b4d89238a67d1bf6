"""PhEDEx snapshots: one row for each block and node. `cmspop.sources.replicas` describes the tables."""

import polars as pl

from cmspop.archive.folders import Inputs
from cmspop.sources import dbs
from cmspop.sources.copies import add_up, sum_copies
from cmspop.sources.sqoop import Columns, read_sqoop_csv
from cmspop.spark.chunks import Chunk
from cmspop.spark.context import Spark
from cmspop.spark.scan import KEY, scan, with_key
from cmspop.spark.table import Buckets, Table, combine

_HOLDING: Columns = {"block": (6, pl.String), "node": (13, pl.String), "node_files": (20, pl.Int64)}
_VOLUME: Columns = {
    "dataset": (1, pl.String),
    "block_files": (8, pl.Int64),
    "node_bytes": (21, pl.Int64),
    "group_id": (25, pl.String),
    "created": (26, pl.Float64),
}


def holdings(spark: Spark, inputs: Inputs, datasets: pl.DataFrame) -> Table:
    def parse(chunk: Chunk) -> pl.DataFrame:
        present = read_sqoop_csv(chunk, _HOLDING).filter(pl.col("node_files") > 0)
        return with_key(present.select("block", "node"), "block")

    def join(blocks: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
        wanted = blocks.join(datasets, "dataset_id", "semi")
        return wanted.join(held, "key", "left").select("dataset_id", "block_id", "node")

    def read() -> Buckets:
        return scan(spark, inputs["replicas"].files, parse, {**KEY, "node": pl.String}).by("key")

    return combine(join, dbs.blocks(spark, inputs), spark.shared("replicas", inputs["replicas"], read))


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
    copies = scan(spark, inputs["replicas"].files, parse, schema)
    # A dataset's blocks are spread over the buckets, so their sums must meet once more.
    sums = combine(
        lambda rows: with_key(sum_copies(rows, "dataset").with_columns(name="dataset"), "name"), copies.by("key")
    )
    return combine(lambda rows: add_up(rows, "dataset"), sums.by("key"))
