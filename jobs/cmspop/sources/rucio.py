"""Rucio dumps: one row for each file and storage element. `cmspop.sources.replicas` describes the tables."""

from collections.abc import Sequence

import polars as pl
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cmspop.archive.folders import Inputs
from cmspop.days import ONE_DAY, midnight_ms
from cmspop.errors import DataError
from cmspop.sources import dbs, values
from cmspop.sources.avro import read_avro
from cmspop.sources.sqoop import check_parts
from cmspop.spark.chunks import Chunk, Piece, read_chunks
from cmspop.spark.scan import KEY, KEY_SCHEMA, scan, with_key
from cmspop.spark.shared_dumps import SharedDumps

_DAY_MS = 86_400_000


def _live_elements(inputs: Inputs) -> pl.DataFrame:
    """RSE_ID, node, on_disk for the few hundred production storage elements."""
    rses, taken = check_parts(inputs["rses"]), inputs["replicas"].taken
    pieces = [Piece(file.path, file.size, 0, file.size) for file in rses.files if file.size]
    fields = ["ID", "RSE", "RSE_TYPE", "DELETED_AT"]
    tables = [read_avro(chunk, fields) for piece in pieces for chunk in read_chunks(piece)]
    live = pl.col("DELETED_AT").is_null()
    if taken and rses.taken != taken:  # A later dump's list also shows the elements that were deleted since.
        live |= pl.col("DELETED_AT").cast(pl.Int64, strict=False) >= midnight_ms(taken + ONE_DAY)
    in_production = ~pl.col("RSE").str.contains("(?:Test|Temp)$")
    if not tables or (found := pl.concat(tables).filter(live, in_production)).is_empty():
        raise DataError(f"{rses.folder} is damaged: it lists no live production storage element")
    if found["ID"].is_duplicated().any():
        raise DataError(f"{rses.folder} is damaged: it lists a storage element twice")
    return found.select(RSE_ID="ID", node=values.label(pl.col("RSE")), on_disk=pl.col("RSE_TYPE").ne_missing("TAPE"))


def _available(chunk: Chunk, elements: pl.DataFrame, fields: Sequence[str] = ()) -> pl.DataFrame:
    rows = read_avro(chunk, ["SCOPE", "NAME", "RSE_ID", "STATE", *fields])
    if rows["RSE_ID"].dtype != elements["RSE_ID"].dtype:
        raise DataError(f"{chunk.path} is damaged: its RSE_ID is not of the type of the ID in `rses`")
    wanted = rows.lazy().filter(pl.col("SCOPE") == "cms", pl.col("STATE") == "A", pl.col("NAME").is_not_null())
    return wanted.join(elements.lazy(), "RSE_ID", "inner").drop("SCOPE", "STATE", "RSE_ID").collect()


def holdings(spark: SparkSession, inputs: Inputs, files: DataFrame) -> DataFrame:
    elements = _live_elements(inputs).select("RSE_ID", site=values.site_of_node(pl.col("node")))

    def parse(chunk: Chunk) -> pl.DataFrame:
        # One row for each file and not for each copy: fewer names to hash, and fewer rows to join.
        by_file = _available(chunk, elements).group_by("NAME").agg(pl.col("site").unique().sort())
        return with_key(by_file.select("NAME", sites=pl.col("site").list.join("\n")), "NAME")

    held = scan(spark, check_parts(inputs["replicas"]).files, parse, f"{KEY_SCHEMA}, sites string")
    by_block = files.hint("shuffle_hash").join(held, KEY, "inner").select("block_id", "sites").distinct()
    return by_block.select("block_id", F.explode(F.split("sites", "\n")).alias("site"))


def copies(spark: SparkSession, inputs: Inputs, dumps: SharedDumps) -> DataFrame:
    elements = _live_elements(inputs)

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = _available(chunk, elements, ["BYTES", "CREATED_AT"]).select(
            "NAME",
            "node",
            "on_disk",
            bytes=pl.col("BYTES").cast(pl.Int64, strict=False),
            created=(pl.col("CREATED_AT").cast(pl.Int64, strict=False) // _DAY_MS).cast(pl.Int32, strict=False),
        )
        if rows["created"].has_nulls():
            raise DataError(f"{chunk.path} is damaged: a replica has no CREATED_AT in milliseconds")
        return with_key(rows, "NAME")

    schema = f"{KEY_SCHEMA}, node string, on_disk boolean, bytes long, created int"
    held = scan(spark, check_parts(inputs["replicas"]).files, parse, schema)
    files = dumps.table("sizes", inputs, ["FILES"], lambda: dbs.file_sizes(spark, inputs).repartition(*KEY))
    datasets = dumps.table("datasets", inputs, ["DATASETS"], lambda: dbs.datasets(spark, inputs))
    # A valid file with no copy at all stays in, since its dataset is then not whole on tape.
    return (
        files.join(held, KEY, "left")
        .where(F.col("node").isNotNull() | (F.col("is_valid") == 1))
        .join(F.broadcast(datasets), "dataset_id", "left")
        .select(
            *KEY,
            "dataset",
            "node",
            F.coalesce("on_disk", F.lit(False)).alias("on_disk"),
            F.coalesce(~F.col("on_disk"), F.lit(False)).alias("whole_on_tape"),
            F.coalesce("bytes", "file_size").alias("bytes"),
            "created",
            F.lit(None).cast("string").alias("group_id"),
        )
    )
