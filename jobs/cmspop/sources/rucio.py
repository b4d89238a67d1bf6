"""Rucio dumps: one row for each file and storage element. `cmspop.sources.replicas` describes the tables."""

from collections.abc import Sequence

import polars as pl

from cmspop.archive.folders import Inputs
from cmspop.days import ONE_DAY, midnight_ms
from cmspop.errors import DataError
from cmspop.sources import dbs, values
from cmspop.sources.avro import read_avro
from cmspop.sources.copies import add_up, with_taped
from cmspop.spark.chunks import Chunk, Piece, read_chunks
from cmspop.spark.context import Spark
from cmspop.spark.frames import DistributedFrame, PartitionedFrame, combine
from cmspop.spark.scan import KEY, scan, with_key

_DAY_MS = 86_400_000
_USE = pl.Enum(["used", "not_available", "not_production", "unknown_to_dbs"])
_ELEMENT = {"element": pl.UInt16}  # A storage element's number, which is all that travels with each replica.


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


def _replicas(
    chunk: Chunk, elements: pl.DataFrame, fields: Sequence[str] = (), more: Sequence[str] = ()
) -> pl.DataFrame:
    """Each row with its `element`, and with a `use` if it is known already that the row is not used."""
    rows = read_avro(chunk, ["SCOPE", "NAME", "RSE_ID", "STATE", *fields], more)
    if rows["RSE_ID"].dtype != elements["RSE_ID"].dtype:
        raise DataError(f"{chunk.path} is damaged: its RSE_ID is not of the type of the ID in `rses`")
    use = (
        pl.when(pl.col("SCOPE").ne_missing("cms") | pl.col("element").is_null())
        .then(pl.lit("not_production", _USE))
        .when(pl.col("STATE").ne_missing("A"))
        .then(pl.lit("not_available", _USE))
        .when(pl.col("NAME").is_null())
        .then(pl.lit("unknown_to_dbs", _USE))
    )
    return rows.join(elements.select("RSE_ID", "element"), "RSE_ID", "left").with_columns(use=use)


def _available(replicas: pl.DataFrame) -> pl.DataFrame:
    return replicas.filter(pl.col("use").is_null())


def _day(milliseconds: str) -> pl.Expr:
    return (pl.col(milliseconds).cast(pl.Int64, strict=False) // _DAY_MS).cast(pl.Int32, strict=False)


def holdings(spark: Spark, inputs: Inputs, datasets: pl.DataFrame) -> DistributedFrame:
    elements, files = live_elements(spark, inputs), dbs.files(spark, inputs)

    def parse(chunk: Chunk) -> pl.DataFrame:
        return with_key(_available(_replicas(chunk, elements)), "NAME")

    def join(bucket: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
        wanted = files.listed(bucket.join(datasets, "dataset_id", "semi"))
        found = held.join(wanted, "key", "inner").drop("key").unique()
        by_block = pl.concat([found, wanted.drop("key").unique()], how="diagonal")
        return by_block.join(elements, "element", "left").select("dataset_id", "block_id", "node")

    def read() -> PartitionedFrame:
        return scan(spark, inputs["replicas"].files, parse, KEY | _ELEMENT).by("key")

    return combine(join, files.rows, spark.shared("replicas", inputs["replicas"], read))


def volumes(spark: Spark, inputs: Inputs) -> DistributedFrame:
    elements, files = live_elements(spark, inputs), dbs.file_sizes(spark, inputs)
    folder, datasets_folder = inputs["replicas"].folder, inputs["DATASETS"].folder

    def parse(chunk: Chunk) -> pl.DataFrame:
        rows = _replicas(chunk, elements, ["BYTES", "CREATED_AT"], ["ACCESSED_AT", "LOCK_CNT"]).with_columns(
            bytes=pl.col("BYTES").cast(pl.Int64, strict=False)
        )
        held = _available(rows).with_columns(
            created=_day("CREATED_AT"),
            accessed=_day("ACCESSED_AT"),
            locks=pl.col("LOCK_CNT").cast(pl.Int32, strict=False),
            directory=values.directory(pl.col("NAME")),
        )
        if held["created"].has_nulls():
            raise DataError(f"{chunk.path} is damaged: a replica has no CREATED_AT in milliseconds")
        unused = rows.drop_nulls("use").group_by("use").agg(pl.sum("bytes"), rows=pl.len())
        return pl.concat([with_key(held, "NAME"), unused], how="diagonal")

    def join(bucket: pl.DataFrame, replicas: pl.DataFrame) -> pl.DataFrame:
        held = _available(replicas).drop("use", "rows")
        if held.select((pl.col("key") + pl.col("element")).n_unique()).item() < held.height:
            raise DataError(f"{folder} is damaged: it lists a replica twice")
        unused = replicas.drop_nulls("use").select("use", "rows", "bytes")
        sums = _sum_files(held.join(elements.select("element", "node", "on_disk"), "element"), files, bucket)
        return pl.concat([sums, unused, files.directories(bucket)], how="diagonal_relaxed")

    schema = {**KEY, **_ELEMENT, "use": _USE, "rows": pl.UInt32, "bytes": pl.Int64, "locks": pl.Int32}
    schema |= {"created": pl.Date, "accessed": pl.Date, "directory": pl.UInt64}
    replicas = scan(spark, inputs["replicas"].files, parse, schema).by("key")
    sums = combine(join, files.rows, replicas).by("dataset_id")
    strays = combine(lambda rows: rows.filter(use="unknown_to_dbs").select("directory").unique(), sums).collect()

    def finish(rows: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
        # A replica that DBS lacks names no dataset, but it lies among the files of the one that it belongs to.
        with_strays = rows.join(strays, "directory", "semi")["dataset_id"].drop_nulls().implode()
        judged = rows.drop_nulls("use").with_columns(pl.col("catalogued") & ~pl.col("dataset_id").is_in(with_strays))
        named = dbs.with_names(add_up(judged, "dataset_id"), names, datasets_folder)
        return named.with_columns(pl.col("use").cast(pl.String))

    return combine(finish, sums, dbs.datasets(spark, inputs))


def _sum_files(held: pl.DataFrame, files: dbs.Files, bucket: pl.DataFrame) -> pl.DataFrame:
    """The sums of `add_up`, and after them the replicas that DBS lacks, by `directory`."""
    found = files.add_to(held, bucket)
    strays = found.filter(pl.col("dataset_id").is_null()).group_by("directory").agg(pl.sum("bytes"), rows=pl.len())
    # A valid file with no copy that counts stays in, since no copy of its dataset is then complete.
    listed = files.listed(bucket).filter(~files.is_of_new_dataset, is_valid=1)
    lacking = pl.concat([listed.join(held, "key", "anti").filter(~files.is_new), listed.filter(files.is_new)])
    known = found.drop_nulls("dataset_id").drop("directory").with_columns(rows=pl.lit(1, pl.Int64))
    size = pl.when(pl.col("rows").is_not_null()).then(pl.coalesce("bytes", "file_size"))
    copies = pl.concat([known, lacking], how="diagonal").with_columns(
        use=pl.lit("used", _USE),
        on_disk=pl.col("on_disk").fill_null(False),
        whole_on_tape=~pl.col("on_disk").fill_null(True),
        bytes=size,
        files="rows",
        expected_files=pl.col("key").is_first_distinct().cast(pl.Int64),
        locked_bytes=pl.when(pl.col("locks") > 0).then(size),
        locks=pl.col("locks").cast(pl.Int64),
        catalogued=~files.is_new,
        group_id=pl.lit(None, pl.String),
    )
    unknown = strays.with_columns(use=pl.lit("unknown_to_dbs", _USE))
    return pl.concat([add_up(with_taped(copies), "dataset_id"), unknown], how="diagonal_relaxed")
