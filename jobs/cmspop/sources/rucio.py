"""Rucio dumps: one row for each file and storage element. `cmspop.sources.replicas` describes the tables."""

from functools import partial
from typing import Any

import polars as pl

from cmspop.archive.catalogues import DBS_FILES
from cmspop.archive.folders import Inputs
from cmspop.days import ONE_DAY, midnight_ms
from cmspop.errors import DataError
from cmspop.sources import dbs
from cmspop.sources.avro import read_avro
from cmspop.sources.copies import VOLUMES, add_up, sum_locks
from cmspop.sources.file_names import with_file_key
from cmspop.spark.chunks import Chunk, Piece, read_chunks
from cmspop.spark.context import Spark
from cmspop.spark.frames import PartitionedFrame, combine
from cmspop.spark.keys import KEY
from cmspop.spark.parsed_dumps import ParsedDump, parse_once
from cmspop.spark.scan import scan

_DAY_MS = 86_400_000
# A replica carries only its element's number. A row with `use` is the sum of some `rows` that are not used.
_REPLICAS: dict[str, Any] = {
    **KEY,
    "element": pl.UInt16,
    "use": VOLUMES["use"],
    "rows": pl.UInt32,
    "bytes": pl.Int64,
    "locks": pl.Int32,
    "created": pl.Date,
    "accessed": pl.Date,
    "directory": pl.UInt64,
}
_PARSED = {
    "holders": pl.Schema({"dataset_id": pl.Int64, "block_id": pl.Int64, "element": pl.UInt16}),
    "volumes": pl.Schema([("dataset_id", pl.Int64), *VOLUMES.items()]),
}


def live_elements(spark: Spark, inputs: Inputs) -> pl.DataFrame:
    """element, RSE_ID, node, on_disk for the few hundred production storage elements."""
    rses, taken = inputs["rses"], inputs["replicas"].taken
    fields, files = ["ID", "RSE", "RSE_TYPE", "DELETED_AT"], {}
    for file in rses.files:
        chunks = read_chunks(spark.storage, Piece(file.path, file.size, 0, file.size))
        files[file.name] = [read_avro(chunk, fields) for chunk in chunks]
    tables = [table.with_columns(file=pl.lit(name)) for name, parts in files.items() for table in parts]
    live = pl.col("DELETED_AT").is_null()
    if taken and rses.taken != taken:  # A later dump's list also shows the elements that were deleted since.
        live |= pl.col("DELETED_AT").cast(pl.Int64, strict=False) >= midnight_ms(taken + ONE_DAY)
    in_production = ~pl.col("RSE").str.contains("(?:Test|Temp)$")
    if not tables or (found := pl.concat(tables).filter(live, in_production)).is_empty():
        raise DataError(f"{rses.folder} is damaged: it lists no live production storage element")
    if not (twice := found.filter(pl.col("ID").is_duplicated())).is_empty():
        where = " and ".join(twice["file"].unique().sort())
        raise DataError(f"{rses.folder} is damaged: it lists a storage element twice, in {where}")
    element = pl.int_range(pl.len(), dtype=pl.UInt16)
    return found.select(element=element, RSE_ID="ID", node="RSE", on_disk=pl.col("RSE_TYPE").ne_missing("TAPE"))


def holdings(spark: Spark, inputs: Inputs, datasets: pl.DataFrame, like: PartitionedFrame) -> PartitionedFrame:
    nodes = live_elements(spark, inputs).select("element", pl.col("node").cast(pl.Categorical))

    def named(holders: pl.DataFrame) -> pl.DataFrame:
        return holders.join(datasets, "dataset_id", "semi").join(nodes, "element", "left").drop("element")

    return combine(named, _parsed(spark, inputs).tables["holders"]).like(like)


def volumes(spark: Spark, inputs: Inputs) -> PartitionedFrame:
    return _parsed(spark, inputs).tables["volumes"]


def _parsed(spark: Spark, inputs: Inputs) -> ParsedDump:
    """One pass serves the daily table and the replica summary, whichever comes first."""
    used = {name: inputs[name] for name in (*DBS_FILES.tables, "replicas", "rses")}
    return parse_once(spark, "rucio", used, _PARSED, partial(_parse, used))


def _parse(inputs: Inputs, parsed: ParsedDump) -> None:
    spark, datasets_folder = parsed.spark, inputs["DATASETS"].folder
    elements, known = live_elements(spark, inputs), dbs.catalogue(spark, inputs)
    replicas = scan(spark, inputs["replicas"].files, partial(_read_replicas, elements), _REPLICAS).like(known.files)
    files = known.files.select("dataset_id", "block_id", "is_valid", "file_size", "directory")
    join = partial(_meet_files, inputs["replicas"].folder, elements, known.horizon)
    sums = combine(join, files, replicas).like(known.datasets)
    is_stray = pl.col("use") == "unknown_to_dbs"
    strays = combine(lambda rows: rows.filter(is_stray).select("directory").unique(), sums).collect()

    def finish(rows: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
        # A replica that DBS lacks names no dataset, but it lies among the files of the one that it belongs to.
        with_strays = rows.join(strays, "directory", "semi")["dataset_id"].drop_nulls().implode()
        judged = rows.drop_nulls("use").with_columns(pl.col("catalogued") & ~pl.col("dataset_id").is_in(with_strays))
        placed = judged.join(elements, "element", "left").with_columns(
            pl.col("on_disk").fill_null(False), group_id=pl.lit(None, pl.String)
        )
        return dbs.with_names(add_up(placed, "dataset_id"), names, datasets_folder)

    parsed.add("volumes", finish, sums, known.names)
    parsed.add("holders", lambda rows: rows.drop_nulls("block_id").unique(), sums.select("block_id", "element"))


def _read_replicas(elements: pl.DataFrame, chunk: Chunk) -> pl.DataFrame:
    rows = read_avro(chunk, ["SCOPE", "NAME", "RSE_ID", "STATE", "BYTES", "CREATED_AT"], ["ACCESSED_AT", "LOCK_CNT"])
    if rows["RSE_ID"].dtype != elements["RSE_ID"].dtype:
        raise DataError(f"{chunk.path} is damaged: its RSE_ID is not of the type of the ID in `rses`")
    element = pl.col("RSE_ID").replace_strict(elements["RSE_ID"], elements["element"], default=None)
    use = (
        pl.when(pl.col("SCOPE").ne_missing("cms") | pl.col("element").is_null())
        .then(_use("not_production"))
        .when(pl.col("STATE").ne_missing("A"))
        .then(_use("not_available"))
        .when(pl.col("NAME").is_null())
        .then(_use("unknown_to_dbs"))
    )
    judged = rows.with_columns(element=element).select(
        "NAME",
        "element",
        use=use,
        bytes=pl.col("BYTES").cast(pl.Int64, strict=False),
        locks=pl.col("LOCK_CNT").cast(pl.Int32, strict=False),
        created=_day("CREATED_AT"),
        accessed=_day("ACCESSED_AT"),
    )
    held = judged.filter(pl.col("use").is_null())
    if held["created"].has_nulls():
        raise DataError(f"{chunk.path} is damaged: a replica has no CREATED_AT in milliseconds")
    unused = judged.drop_nulls("use").group_by("use").agg(pl.sum("bytes"), rows=pl.len())
    return pl.concat([with_file_key(held, "NAME", directory=True), unused], how="diagonal")


def _use(name: str) -> pl.Expr:
    return pl.lit(name, VOLUMES["use"])


def _day(milliseconds: str) -> pl.Expr:
    return (pl.col(milliseconds).cast(pl.Int64, strict=False) // _DAY_MS).cast(pl.Int32, strict=False)


def _meet_files(
    folder: str, elements: pl.DataFrame, horizon: dbs.Horizon, files: pl.DataFrame, replicas: pl.DataFrame
) -> pl.DataFrame:
    """Rows of three kinds: sums with a `use`, the holders of each `block_id`, and each dataset's `directory`."""
    unused, held = replicas.drop_nulls("use").select("use", "rows", "bytes"), replicas.filter(pl.col("use").is_null())
    if held.select((pl.col("key") + pl.col("element")).n_unique()).item() < held.height:
        raise DataError(f"{folder} is damaged: it lists a replica twice")
    numbers = files.with_row_index("file").filter(~horizon.is_new).select("key", "file")
    matched = held.drop("use", "rows").join(numbers, "key", "left", maintain_order="left").drop("key")
    strays = matched.filter(pl.col("file").is_null()).group_by("directory").agg(pl.sum("bytes"), rows=pl.len())
    found = matched.drop("directory").drop_nulls("file")
    found = found.hstack(files.select("dataset_id", "block_id", "file_size")[found["file"]])
    holders = found.select("dataset_id", "block_id", "element").unique()
    kinds = [
        _sum_copies(found),
        _sum_datasets(files, found, elements, horizon),
        unused,
        strays.with_columns(use=_use("unknown_to_dbs")),
        holders,
        files.select("dataset_id", "block_id").unique().join(holders, "block_id", "anti"),
        files.select("dataset_id", "directory").unique(),
    ]
    return pl.concat(kinds, how="diagonal_relaxed")


def _sum_copies(found: pl.DataFrame) -> pl.DataFrame:
    sized = found.with_columns(pl.col("bytes").fill_null(pl.col("file_size")), pl.col("locks").cast(pl.Int64))
    sums = (
        sized.with_columns(locked_bytes=pl.when(pl.col("locks") > 0).then("bytes"))
        .group_by("dataset_id", "element", "created")
        .agg(pl.sum("bytes"), *sum_locks(), pl.max("accessed"), rows=pl.len().cast(pl.Int64))
    )
    return sums.with_columns(use=_use("used"), files="rows")


def _sum_datasets(
    files: pl.DataFrame, found: pl.DataFrame, elements: pl.DataFrame, horizon: dbs.Horizon
) -> pl.DataFrame:
    """A valid file with no copy that counts is expected too, since no copy of its dataset is then complete."""

    def has_one_of(replicas: pl.DataFrame) -> pl.Series:
        return pl.repeat(False, files.height, eager=True).scatter(replicas["file"], True)

    on_tape = found.select("file", "element").join(elements.filter(~pl.col("on_disk")), "element", "semi")
    judged = files.select(
        "dataset_id",
        is_expected=pl.lit(has_one_of(found)) | (pl.col("is_valid") & ~horizon.is_of_new_dataset),
        taped=has_one_of(on_tape),
        catalogued=~horizon.is_new,
    )
    sums = judged.filter("is_expected").group_by("dataset_id")
    return sums.agg(pl.all("taped", "catalogued"), expected_files=pl.len().cast(pl.Int64)).with_columns(
        use=_use("used")
    )
