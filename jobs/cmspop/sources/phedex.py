"""PhEDEx snapshots: one row for each block and node. `cmspop.sources.replicas` describes the tables."""

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from cmspop.archive.folders import Inputs
from cmspop.sources import dbs, values
from cmspop.sources.sqoop import check_parts, read_sqoop_csv
from cmspop.spark.chunks import Chunk
from cmspop.spark.scan import KEY, KEY_SCHEMA, scan, with_key

_HOLDING = {"block": (6, pa.string()), "node": (13, pa.string()), "node_files": (20, pa.int64())}
_VOLUME = {
    "dataset": (1, pa.string()),
    "block_files": (8, pa.int64()),
    "node_bytes": (21, pa.int64()),
    "group_id": (25, pa.string()),
    "created": (26, pa.float64()),
}


def holdings(spark: SparkSession, inputs: Inputs) -> DataFrame:
    def parse(chunk: Chunk) -> pl.DataFrame:
        present = read_sqoop_csv(chunk, _HOLDING).filter(pl.col("node_files") > 0)
        return with_key(present.select("block", site=values.site_of_node(pl.col("node"))).unique(), "block")

    held = scan(spark, check_parts(inputs["replicas"]).files, parse, f"{KEY_SCHEMA}, site string")
    return dbs.blocks(spark, inputs).hint("shuffle_hash").join(held, KEY, "inner").select("block_id", "site")


def copies(spark: SparkSession, inputs: Inputs) -> DataFrame:
    def parse(chunk: Chunk) -> pl.DataFrame:
        node = pl.col("node")
        rows = read_sqoop_csv(chunk, _HOLDING | _VOLUME, nullable=["group_id"]).select(
            "block",
            dataset=values.label(pl.col("dataset")),
            node=values.label(node),
            on_disk=~node.str.contains(r"_(?:MSS|Buffer|Export|Tape)$") & (pl.col("node_files") > 0),
            whole_on_tape=node.str.contains(r"_(?:MSS|Tape)$") & (pl.col("node_files") >= pl.col("block_files")),
            bytes="node_bytes",
            created=(pl.col("created") // 86400).cast(pl.Int32),
            group_id=values.label(pl.col("group_id")),
        )
        return with_key(rows, "block")

    schema = "dataset string, node string, on_disk boolean, whole_on_tape boolean, bytes long, created int"
    return scan(spark, check_parts(inputs["replicas"]).files, parse, f"{KEY_SCHEMA}, {schema}, group_id string")
