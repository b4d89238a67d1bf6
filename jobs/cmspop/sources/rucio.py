"""Rucio dumps: one row for each file and storage element. `cmspop.sources.replicas` describes the tables."""

from collections.abc import Sequence

import polars as pl

from cmspop.archive.folders import Inputs
from cmspop.days import ONE_DAY, midnight_ms
from cmspop.errors import DataError
from cmspop.sources import dbs
from cmspop.sources.avro import read_avro
from cmspop.sources.copies import add_up, sum_copies
from cmspop.spark.chunks import Chunk, Piece, read_chunks
from cmspop.spark.context import Spark
from cmspop.spark.scan import KEY, scan, with_key
from cmspop.spark.table import Buckets, Table, combine

_DAY_MS = 86_400_000
_ELEMENT = {"element": pl.UInt16}  # A storage element's number, which is all that travels with each replica.


def _live_elements(spark: Spark, inputs: Inputs) -> pl.DataFrame:
    """element, RSE_ID, node, on_disk for the few hundred production storage elements."""
    rses, taken = inputs["rses"], inputs["replicas"].taken
    pieces = [Piece(file.path, file.size, 0, file.size) for file in rses.files if file.size]
    fields = ["ID", "RSE", "RSE_TYPE", "DELETED_AT"]
    tables = [read_avro(chunk, fields) for piece in pieces for chunk in read_chunks(spark.storage, piece)]
    live = pl.col("DELETED_AT").is_null()
    if taken and rses.taken != taken:  # A later dump's list also shows the elements that were deleted since.
        live |= pl.col("DELETED_AT").cast(pl.Int64, strict=False) >= midnight_ms(taken + ONE_DAY)
    in_production = ~pl.col("RSE").str.contains("(?:Test|Temp)$")
    if not tables or (found := pl.concat(tables).filter(live, in_production)).is_empty():
        raise DataError(f"{rses.folder} is damaged: it lists no live production storage element")
    if found["ID"].is_duplicated().any():
        raise DataError(f"{rses.folder} is damaged: it lists a storage element twice")
    element = pl.int_range(pl.len(), dtype=pl.UInt16)
    return found.select(element=element, RSE_ID="ID", node="RSE", on_disk=pl.col("RSE_TYPE").ne_missing("TAPE"))


def _available(chunk: Chunk, elements: pl.DataFrame, fields: Sequence[str] = ()) -> pl.DataFrame:
    rows = read_avro(chunk, ["SCOPE", "NAME", "RSE_ID", "STATE", *fields])
    if rows["RSE_ID"].dtype != elements["RSE_ID"].dtype:
        raise DataError(f"{chunk.path} is damaged: its RSE_ID is not of the type of the ID in `rses`")
    wanted = rows.filter(pl.col("SCOPE") == "cms", pl.col("STATE") == "A", pl.col("NAME").is_not_null())
    return with_key(wanted.join(elements.select("RSE_ID", "element"), "RSE_ID", "inner"), "NAME")


def holdings(spark: Spark, inputs: Inputs, datasets: pl.DataFrame) -> Table:
    elements = _live_elements(spark, inputs)

    def join(files: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
        wanted = files.join(datasets, "dataset_id", "semi")
        found = held.join(wanted, "key", "inner").drop("key").unique()
        by_block = pl.concat([found, wanted.drop("key").unique()], how="diagonal")
        return by_block.join(elements, "element", "left").select("dataset_id", "block_id", "node")

    def read() -> Buckets:
        return scan(spark, inputs["replicas"].files, lambda chunk: _available(chunk, elements), KEY | _ELEMENT).by(
            "key"
        )

    return combine(join, dbs.files(spark, inputs), spark.shared("replicas", inputs["replicas"], read))


def volumes(spark: Spark, inputs: Inputs) -> Table:
    elements = _live_elements(spark, inputs)
    files_folder, datasets_folder = inputs["FILES"].folder, inputs["DATASETS"].folder

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = _available(chunk, elements, ["BYTES", "CREATED_AT"]).with_columns(
            bytes=pl.col("BYTES").cast(pl.Int64, strict=False),
            created=(pl.col("CREATED_AT").cast(pl.Int64, strict=False) // _DAY_MS).cast(pl.Int32, strict=False),
        )
        if rows["created"].has_nulls():
            raise DataError(f"{chunk.path} is damaged: a replica has no CREATED_AT in milliseconds")
        return rows

    def join(files: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
        known = dbs.with_files(held, files, files_folder).drop_nulls("dataset_id").join(elements, "element", "inner")
        # A valid file with no copy at all stays in, since its dataset is then not whole on tape.
        nowhere = files.filter(is_valid=1).join(held, "key", "anti")
        copies = pl.concat([known, nowhere], how="diagonal").with_columns(
            on_disk=pl.col("on_disk").fill_null(False),
            whole_on_tape=~pl.col("on_disk").fill_null(True),
            bytes=pl.coalesce("bytes", "file_size"),
            group_id=pl.lit(None, pl.String),
        )
        return sum_copies(copies, "dataset_id")

    schema = {**KEY, **_ELEMENT, "bytes": pl.Int64, "created": pl.Date}
    held = scan(spark, inputs["replicas"].files, parse, schema)
    sums = combine(join, dbs.file_sizes(spark, inputs), held.by("key")).by("dataset_id")
    return combine(
        lambda rows, names: dbs.with_names(add_up(rows, "dataset_id"), names, datasets_folder),
        sums,
        dbs.datasets(spark, inputs),
    )
