"""From files to datasets and sites: the joins with the catalogues, and the accounting that checks them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from cmspop.archive.folders import Inputs
from cmspop.daily.accounting import Counts, account
from cmspop.errors import DataError, raise_damage
from cmspop.sources import dbs, replicas, values
from cmspop.sources.streams import ACCESS_STREAMS
from cmspop.spark.context import Spark
from cmspop.spark.frames import DistributedFrame, PartitionedFrame, combine
from cmspop.spark.output import as_text, in_order

_STREAM: Any = pl.Enum(list(ACCESS_STREAMS))
_SITELESS = [name for name, stream in ACCESS_STREAMS.items() if not stream.reports_site]
_IS_SITELESS = pl.col("stream").is_in(_SITELESS)
# `people` holds the hashes of a row's users. Those of EOS stand in rows of their own, with no site and no accesses.
SCHEMA = pl.Schema(
    {
        "stream": _STREAM,
        "site": pl.Categorical(),
        "accesses": pl.Int64,
        "users": pl.Int64,
        "cpu": pl.Int64,
        "people": pl.List(pl.Int64),
        "dataset": pl.Categorical(),
    }
)
_ROW = ["stream", "site", "dataset_id"]
_SPREAD_ROWS = 20_000


@dataclass(frozen=True)
class MappedDay:
    rows: DistributedFrame  # SCHEMA
    reads: pl.DataFrame  # stream, dataset, accesses: each access once, however many sites hold the file.
    counts: dict[str, Counts]


def map_sites(spark: Spark, streams: Mapping[str, DistributedFrame], inputs: Inputs) -> MappedDay:
    folders = {name: source.folder for name, source in inputs.items()}
    known = dbs.catalogue(spark, inputs)
    by_file = {name: table.like(known.files) for name, table in streams.items()}
    matched, sums, counts = _match_and_account(by_file, known, folders)
    reads = sums.drop_nulls("dataset").select(pl.col("stream").cast(pl.String), "dataset", "accesses")
    to_place = sums.filter(_IS_SITELESS).select("dataset_id")
    holdings = [replicas.holdings(spark, inputs, to_place, matched)] if "replicas" in inputs else []
    rows = combine(partial(count_rows, folders), matched, known.names, *holdings)
    return MappedDay(rows, as_text(in_order(reads, "stream", "dataset")).collect(), counts)


def _match_and_account(
    streams: Mapping[str, PartitionedFrame], known: dbs.Catalogue, folders: Mapping[str, str]
) -> tuple[PartitionedFrame, pl.DataFrame, dict[str, Counts]]:
    """Raises the damage of every stream at once, so that mending one does not uncover the next."""
    names, horizon = list(streams), known.horizon

    def match(files: pl.DataFrame, *counts: pl.DataFrame) -> pl.DataFrame:
        return match_files(dict(zip(names, counts, strict=True)), horizon, files)

    matched = combine(match, known.file_ids, *streams.values()).like(known.datasets)
    try:
        sums = combine(partial(tally, folders), matched, known.names).collect()
        return matched, sums, {name: _account(sums.filter(stream=name), name, folders[name]) for name in names}
    except DataError as damage:
        # The others are parsed already, so this costs only the join.
        rest = {name: streams[name] for name in names if not any(e.lies_in(folders[name]) for e in damage.causes)}
        try:
            if 0 < len(rest) < len(streams):
                _match_and_account(rest, known, folders)
        except DataError as more:
            raise_damage([damage, more])
        raise


def match_files(streams: Mapping[str, pl.DataFrame], horizon: dbs.Horizon, files: pl.DataFrame) -> pl.DataFrame:
    """The reads, summed by their files' dataset and block. The other records, with no dataset, are only counted."""
    labelled = [once_per_job(rows).with_columns(stream=pl.lit(name, _STREAM)) for name, rows in streams.items()]
    found = horizon.look_up(pl.concat(labelled, how="diagonal"), files).drop("key")
    is_known = pl.col("dataset_id").is_not_null()
    area = pl.col("area").replace_strict(dict(enumerate(values.AREAS)), default=None, return_dtype=pl.String)
    rest = (
        found.filter(~is_known).group_by("stream", "outcome", "note", "area").agg(pl.col("records", "accesses").sum())
    )
    explained = rest.with_columns(
        pl.col("outcome").fill_null("uncatalogued"), note=pl.coalesce("note", "/store/" + area)
    )
    reads = found.filter(is_known).group_by(*_ROW, "block_id", "user", "job", "cpu").agg(pl.sum("records", "accesses"))
    return pl.concat([reads, explained.drop("area")], how="diagonal")


def once_per_job(counts: pl.DataFrame) -> pl.DataFrame:
    """Adds `accesses`: the records that are not repeats. JobMonitoring repeats a job's file for each of its blocks."""
    of_jobs = (
        counts.drop_nulls("job")
        .group_by("key", "area", "job")
        .agg(pl.col("site", "user", "cpu").max(), pl.col("records").sum())
        .with_columns(accesses=pl.lit(1, pl.Int64))
    )
    return pl.concat([counts.filter(pl.col("job").is_null()).with_columns(accesses="records"), of_jobs], how="diagonal")


def tally(folders: Mapping[str, str], matched: pl.DataFrame, datasets: pl.DataFrame) -> pl.DataFrame:
    stated = matched.with_columns(
        site=pl.when(pl.col("site") != values.UNKNOWN).then("accesses"),
        user=pl.when(pl.col("user").is_not_null()).then("accesses"),
    )
    sums = stated.group_by("stream", "outcome", "note", "dataset_id").agg(pl.sum("records", "accesses", "site", "user"))
    named = dbs.with_names(sums.with_columns(pl.col("outcome").fill_null("counted")), datasets, folders["DATASETS"])
    return named.cast({"dataset": pl.Categorical})


def at_holders(accesses: pl.DataFrame, holdings: pl.DataFrame, blocks_folder: str) -> pl.DataFrame:
    """An access of a stream that reports no site, such as EOS, stands once at each site that holds the block."""
    siteless = accesses.filter(_IS_SITELESS).drop("site")
    read = holdings.join(siteless, "block_id", "semi")
    if not (lost := siteless.join(read, "block_id", "anti")).is_empty():
        raise DataError(f"{blocks_folder} is damaged: it lacks block {lost['block_id'][0]}, to which FILES refers")
    # A site may hold a block on several of its nodes.
    nodes = read.select("node").drop_nulls().unique()
    sites = nodes.with_columns(site=values.site_of_node(pl.col("node").cast(pl.String)))
    holders = read.join(sites, "node").select("block_id", "site").unique()
    # Blocks with the same holders are summed first. The rest is spread a few users at a time, and summed at once.
    alike = holders.group_by("block_id").agg(pl.col("site").sort()).with_columns(like=pl.min("block_id").over("site"))
    standing_for = pl.col("block_id").replace_strict(alike["block_id"], alike["like"], default=None)
    sums = siteless.group_by("stream", "dataset_id", "user", standing_for).agg(pl.sum("accesses"))
    placed = [
        _by_user(some.join(holders, "block_id", "left").with_columns(pl.col("site").fill_null(values.UNKNOWN)))
        for some in sums.sort("dataset_id", "user").iter_slices(_SPREAD_ROWS)
    ]
    return pl.concat([_by_user(accesses.filter(~_IS_SITELESS)), *placed])


def _by_user(accesses: pl.DataFrame) -> pl.DataFrame:
    return accesses.group_by(*_ROW, "user").agg(pl.sum("accesses"))


def count_rows(
    folders: Mapping[str, str], matched: pl.DataFrame, datasets: pl.DataFrame, holdings: pl.DataFrame | None = None
) -> pl.DataFrame:
    known = matched.drop_nulls("dataset_id")
    # A job's CPU time goes once to each row that the job falls in, however many of its files do.
    jobs = known.drop_nulls("cpu").group_by(*_ROW, "job").agg(pl.col("cpu").max())
    accesses = known.select(*_ROW, "block_id", "user", "accesses")
    placed = accesses if holdings is None else at_holders(accesses, holdings, folders["BLOCKS"])
    rows = _by_user(placed).group_by(_ROW).agg(pl.col("accesses").sum(), people=pl.col("user").drop_nulls())
    with_cpu = rows.join(jobs.group_by(_ROW).agg(pl.col("cpu").sum()), _ROW, "left")
    named = dbs.with_names(_with_people(with_cpu, known), datasets, folders["DATASETS"])
    return named.select(SCHEMA.names()).cast(SCHEMA)


def _with_people(rows: pl.DataFrame, accesses: pl.DataFrame) -> pl.DataFrame:
    """Adds `users`, and moves the people of EOS from the sites that hold a file to rows with no site."""
    people = pl.col("people")
    counted = rows.with_columns(users=people.list.len().cast(pl.Int64), people=pl.when(~_IS_SITELESS).then(people))
    siteless = (
        accesses.filter(_IS_SITELESS).group_by("stream", "dataset_id").agg(people=pl.col("user").drop_nulls().unique())
    )
    # Sorted, so that the same input gives the same file.
    return pl.concat([counted, siteless], how="diagonal").with_columns(people.list.sort())


def _account(sums: pl.DataFrame, stream: str, folder: str) -> Counts:
    outcomes = sums.group_by("outcome", "note").agg(pl.col("accesses").sum()).sort("note").rows()
    duplicates = int((sums["records"] - sums["accesses"]).sum())
    counted_with = sums.select(["user"] if stream in _SITELESS else ["site", "user"]).sum().row(0, named=True)
    return account(stream, folder, [*outcomes, ("duplicate", None, duplicates)], counted_with)
