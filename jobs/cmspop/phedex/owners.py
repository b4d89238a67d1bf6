"""Which of Rucio's rules hold each copy.

The tables are dumped one after another, so they can disagree. A copy is *explained* only if the locks that were found
add up to its replicas' LOCK_CNT and to its locked bytes, and all their rules were found too.
"""

from collections.abc import Callable

import polars as pl

from cmspop.daily.pipeline import Draft
from cmspop.phedex.layout import COPIES, HOLDINGS, RULES, USAGE
from cmspop.sources import rucio, rucio_rules
from cmspop.spark.output import as_text, in_one_task, write_parquet

_COPY = ["dataset", "node"]
_SHARES = 16
_NO_AMOUNTS = {"files": pl.lit(0, pl.Int64), "bytes": pl.lit(0, pl.Int64)}


def write_owners(draft: Draft) -> None:
    """Write the side files whose tables the day's dump has. The draft must hold `COPIES` already."""
    spark, inputs, storage, folder = draft.spark, draft.inputs, draft.spark.storage, draft.folder
    if "rse_usage" in inputs:
        usage = rucio_rules.usage(spark, inputs, rucio.live_elements(spark, inputs))
        write_parquet(storage, usage, f"{folder}/{USAGE}")
    if "rules" not in inputs:
        return
    all_columns = rucio_rules.rules(spark, inputs)  # Too large for the driver.
    rules = in_one_task(rucio_rules.numbered, all_columns.select("id", "ok_locks"))
    stored = pl.scan_parquet(storage.read_bytes(f"{folder}/{COPIES}")).filter("on_disk")
    copies = stored.select(pl.col(_COPY).cast(pl.Categorical), "locked_bytes", "locks").collect()
    holdings = _find_holdings(draft, copies, rules)
    all_locks_found = _with_all_locks(rules, holdings)
    holdings = _in_shares(_as_stored, copies, holdings)
    write_parquet(storage, as_text(holdings), f"{folder}/{HOLDINGS}")

    def write_rules(rows: pl.DataFrame) -> None:
        rows = rucio_rules.numbered(rows.drop("ok_locks"))
        rows = rows.with_columns(rucio_rules.as_bytes(rows["id"]), all_locks_found=all_locks_found)
        write_parquet(storage, rows, f"{folder}/{RULES}")

    in_one_task(write_rules, all_columns)


def _find_holdings(draft: Draft, copies: pl.DataFrame, rules: pl.DataFrame) -> pl.DataFrame:
    """`locks` is as large as `replicas`, so it is read only for what the far smaller `dataset_locks` leaves open."""
    spark, inputs = draft.spark, draft.inputs
    elements = rucio.live_elements(spark, inputs)
    blocks = rucio_rules.HOLDINGS.to_frame()
    if "dataset_locks" in inputs:
        blocks = rucio_rules.block_holdings(spark, inputs["dataset_locks"], elements, rules)
    doubtful = _in_shares(_unexplained, copies, blocks).select(_COPY)
    if doubtful.is_empty() or "locks" not in inputs:
        return blocks

    # A rule on a file, or with the grouping NONE, has no row in `dataset_locks`.
    of_doubtful = blocks.join(doubtful, _COPY, "semi")["rules"].explode().drop_nulls()
    wanted = rules.filter(~_with_all_locks(rules, blocks) | pl.col("rule").is_in(of_doubtful.implode()))
    files = rucio_rules.file_holdings(spark, inputs, elements, wanted)
    return _in_shares(with_file_holdings, blocks, files, doubtful)


def _in_shares(transform: Callable[..., pl.DataFrame], *tables: pl.DataFrame) -> pl.DataFrame:
    """Some of the datasets at a time. Joins of all holdings at once would take gigabytes of the driver's memory."""
    share = pl.col("dataset").to_physical().fill_null(0) % _SHARES
    return pl.concat(transform(*(table.filter(share == number) for table in tables)) for number in range(_SHARES))


def with_file_holdings(blocks: pl.DataFrame, files: pl.DataFrame, doubtful: pl.DataFrame) -> pl.DataFrame:
    """Whatever either table says that a rule locks stays on record, if only with no bytes."""
    known = blocks.join(files, _COPY, "semi", nulls_equal=True).select(*_COPY, "rules").explode("rules")
    news = files.select(*_COPY, "rules").explode("rules").join(known, [*_COPY, "rules"], "anti", nulls_equal=True)
    replaced = pl.concat([doubtful, news.select(_COPY)]).unique()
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


def _with_all_locks(rules: pl.DataFrame, holdings: pl.DataFrame) -> pl.Series:
    """For each rule, whether it has holdings, with as many locks as the rule itself counts."""
    sums = holdings.select("rules", "files").explode("rules").drop_nulls("rules").group_by("rules").sum()
    found = pl.Series(dtype=pl.Int64).clear(rules.height).scatter(sums["rules"], sums["files"])
    return (found == rules["ok_locks"].fill_null(found)).fill_null(False)
