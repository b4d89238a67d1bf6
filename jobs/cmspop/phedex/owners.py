"""Which of Rucio's rules hold each copy.

The tables are dumped one after another, so they can disagree. A copy is *explained* only if the locks that were found
add up to its replicas' LOCK_CNT and to its locked bytes, and all their rules were found too.
"""

import polars as pl

from cmspop.daily.pipeline import Draft
from cmspop.phedex.layout import HOLDINGS, RULES, USAGE
from cmspop.sources import rucio, rucio_rules
from cmspop.spark.frames import DistributedFrame, PartitionedFrame, combine
from cmspop.spark.output import as_text, in_one_task, write_parquet

_COPY = ["dataset", "node"]
_NO_AMOUNTS = {"files": pl.lit(0, pl.Int64), "bytes": pl.lit(0, pl.Int64)}


def locked_copies(copies: pl.DataFrame) -> pl.DataFrame:
    """What `write_owners` needs of the table `COPIES`."""
    return copies.filter("on_disk").select(rucio_rules.DATASET_KEY, *_COPY, "locked_bytes", "locks")


def write_owners(draft: Draft, locked: DistributedFrame) -> None:
    """Write the side files whose tables the day's dump has. `locked` holds the `locked_copies`."""
    spark, inputs, storage, folder = draft.spark, draft.inputs, draft.spark.storage, draft.folder
    if "rse_usage" in inputs:
        usage = rucio_rules.usage(spark, inputs, rucio.live_elements(spark, inputs))
        write_parquet(storage, usage, f"{folder}/{USAGE}")
    if "rules" not in inputs:
        return
    all_columns = rucio_rules.rules(spark, inputs)  # Too large for the driver.
    rules = combine(rucio_rules.numbered, all_columns.select("id", "ok_locks")).collect().rechunk()
    copies = rucio_rules.by_dataset(spark, locked)
    holdings, all_locks_found = _find_holdings(draft, copies, rules)

    def write_holdings(rows: pl.DataFrame) -> None:
        write_parquet(storage, as_text(rows), f"{folder}/{HOLDINGS}")

    def write_rules(rows: pl.DataFrame) -> None:
        stored = rucio_rules.numbered(rows).with_columns(all_locks_found=all_locks_found).lazy()
        ids = pl.col("id").map_batches(rucio_rules.as_bytes, pl.Binary, is_elementwise=True)
        write_parquet(storage, stored.with_columns(ids), f"{folder}/{RULES}")

    in_one_task(write_holdings, combine(_as_stored, copies, holdings).gathered())
    in_one_task(write_rules, all_columns.select(*all_columns.schema.keys() - {"ok_locks"}))


def _find_holdings(draft: Draft, copies: PartitionedFrame, rules: pl.DataFrame) -> tuple[PartitionedFrame, pl.Series]:
    """The holdings, and for each rule whether all its locks were found.

    `locks` is as large as `replicas`, so it is read only for what the far smaller `dataset_locks` leaves open.
    """
    spark, inputs = draft.spark, draft.inputs
    elements = rucio.live_elements(spark, inputs)
    blocks = rucio_rules.block_holdings(spark, inputs, elements, rules)
    all_locks_found = _with_all_locks(rules, blocks)
    of_doubtful = combine(_rules_of_unexplained, copies, blocks).collect()["rules"]
    if of_doubtful.is_empty() or "locks" not in inputs:
        return blocks, all_locks_found

    # A rule on a file, or with the grouping NONE, has no row in `dataset_locks`.
    wanted = rules.filter(~all_locks_found | pl.col("rule").is_in(of_doubtful.drop_nulls().implode()))
    files = rucio_rules.file_holdings(spark, inputs, elements, wanted)
    holdings = combine(_with_file_holdings, copies, blocks, files).like(copies)
    return holdings, _with_all_locks(rules, holdings)


def _rules_of_unexplained(copies: pl.DataFrame, holdings: pl.DataFrame) -> pl.DataFrame:
    """With a null if such a copy has no holding."""
    return _unexplained(copies, holdings).join(holdings, _COPY, "left").select("rules").explode("rules").unique()


def _with_file_holdings(copies: pl.DataFrame, blocks: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
    """Whatever either table says that a rule locks stays on record, if only with no bytes."""
    known = blocks.join(files, _COPY, "semi", nulls_equal=True).select(*_COPY, "rules").explode("rules")
    news = files.select(*_COPY, "rules").explode("rules").join(known, [*_COPY, "rules"], "anti", nulls_equal=True)
    replaced = pl.concat([_unexplained(copies, blocks).select(_COPY), news.select(_COPY)]).unique()
    return pl.concat(
        [
            blocks.join(replaced, _COPY, "anti", nulls_equal=True),
            blocks.join(replaced, _COPY, "semi", nulls_equal=True).with_columns(**_NO_AMOUNTS),
            files.join(replaced, _COPY, "semi", nulls_equal=True),
        ]
    )


def _as_stored(copies: pl.DataFrame, holdings: pl.DataFrame) -> pl.DataFrame:
    """The table `HOLDINGS` of `cmspop.phedex.layout`."""
    unexplained = _unexplained(copies, holdings)
    no_rules = pl.lit([], rucio_rules.RULE_NUMBERS)
    rows = pl.concat(
        [
            holdings.join(unexplained, _COPY, "anti"),
            holdings.join(unexplained, _COPY, "semi").with_columns(**_NO_AMOUNTS),
            unexplained.select(*_COPY, rules=no_rules, bytes=pl.col("locked_bytes").fill_null(0)),
        ],
        how="diagonal",
    )
    return rows.select(*_COPY, pl.col("rules").list.drop_nulls(), "bytes")


def _unexplained(copies: pl.DataFrame, holdings: pl.DataFrame) -> pl.DataFrame:
    """The copies that are not explained."""
    has_all_rules = pl.col("rules").list.drop_nulls().list.len() == pl.col("rules").list.len()
    found = (
        holdings.with_columns(locks=pl.col("files") * pl.col("rules").list.len(), has_all_rules=has_all_rules)
        .group_by(_COPY)
        .agg(pl.col("has_all_rules").all(), found_locks=pl.sum("locks"), found_bytes=pl.sum("bytes"))
    )
    is_explained = (
        pl.col("has_all_rules").fill_null(True)
        & pl.col("found_locks").fill_null(0).eq_missing(pl.col("locks"))
        & pl.col("found_bytes").fill_null(0).eq_missing(pl.col("locked_bytes"))
    )
    return copies.join(found, _COPY, "left").filter(~is_explained)


def _with_all_locks(rules: pl.DataFrame, holdings: PartitionedFrame) -> pl.Series:
    """For each rule, whether it has holdings, with as many locks as the rule itself counts."""

    def add_up(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select("rules", "files").explode("rules").drop_nulls("rules").group_by("rules").sum()

    sums = combine(add_up, holdings.select("rules", "files")).collect().group_by("rules").sum()
    found = pl.Series(dtype=pl.Int64).clear(rules.height).scatter(sums["rules"], sums["files"])
    return (found == rules["ok_locks"].fill_null(found)).fill_null(False)
