"""Which of Rucio's rules hold each copy.

The tables are dumped one after another, so they can disagree. A copy is *explained* only if the locks that were found
add up to its replicas' LOCK_CNT and to its locked bytes, and all their rules were found too.
"""

import polars as pl

from cmspop.daily.pipeline import Draft
from cmspop.phedex.layout import COPIES, HOLDINGS, RULES, USAGE
from cmspop.sources import rucio, rucio_rules
from cmspop.spark.output import as_text, write_parquet

_COPY = ["dataset", "node"]
_NO_AMOUNTS = {"files": pl.lit(0, pl.Int64), "bytes": pl.lit(0, pl.Int64)}


def write_owners(draft: Draft) -> None:
    """Write the side files whose tables the day's dump has. The draft must hold `COPIES` already."""
    spark, inputs, tables = draft.spark, draft.inputs, {}
    if "rse_usage" in inputs:
        tables[USAGE] = rucio_rules.usage(spark, inputs, rucio.live_elements(spark, inputs))
    if "rules" in inputs:
        columns = [*_COPY, "on_disk", "locked_bytes", "locks"]
        copies = pl.read_parquet(spark.storage.read_bytes(f"{draft.folder}/{COPIES}"), columns=columns)
        copies = copies.filter("on_disk").cast(dict.fromkeys(_COPY, pl.Categorical))
        rules = rucio_rules.rules(spark, inputs)
        tables[RULES], tables[HOLDINGS] = as_stored(copies, _find_holdings(draft, copies, rules), rules)
    for name, table in tables.items():
        write_parquet(spark.storage, table, f"{draft.folder}/{name}")


def _find_holdings(draft: Draft, copies: pl.DataFrame, rules: pl.DataFrame) -> pl.DataFrame:
    """`locks` is as large as `replicas`, so it is read only for what the far smaller `dataset_locks` leaves open."""
    spark, inputs = draft.spark, draft.inputs
    elements = rucio.live_elements(spark, inputs)
    blocks = rucio_rules.HOLDINGS.to_frame()
    if "dataset_locks" in inputs:
        blocks = rucio_rules.block_holdings(spark, inputs["dataset_locks"], elements)
    doubtful = _unexplained(copies, blocks, rules).select(_COPY)
    if doubtful.is_empty() or "locks" not in inputs:
        return blocks

    # A rule on a file, or with the grouping NONE, has no row in `dataset_locks`.
    incomplete = rules.filter(~_with_all_locks(rules, blocks))["id"]
    of_doubtful = blocks.join(doubtful, _COPY, "semi")["rules"].explode()
    files = rucio_rules.file_holdings(spark, inputs, elements, pl.concat([incomplete, of_doubtful]).unique())
    return with_file_holdings(blocks, files, doubtful)


def with_file_holdings(blocks: pl.DataFrame, files: pl.DataFrame, doubtful: pl.DataFrame) -> pl.DataFrame:
    """Whatever either table says that a rule locks stays on record, if only with no bytes."""
    known = blocks.select(*_COPY, "rules").explode("rules")
    news = files.select(*_COPY, "rules").explode("rules").join(known, [*_COPY, "rules"], "anti", nulls_equal=True)
    replaced = pl.concat([doubtful, news.select(_COPY)]).unique()
    return pl.concat(
        [
            blocks.join(replaced, _COPY, "anti", nulls_equal=True),
            blocks.join(replaced, _COPY, "semi", nulls_equal=True).with_columns(**_NO_AMOUNTS),
            files.join(replaced, _COPY, "semi", nulls_equal=True),
        ]
    )


def as_stored(copies: pl.DataFrame, holdings: pl.DataFrame, rules: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The tables `RULES` and `HOLDINGS` of `cmspop.phedex.layout`."""
    stored_rules = (
        rules.with_columns(all_locks_found=_with_all_locks(rules, holdings))
        .join(holdings.select(id=pl.col("rules").explode()), "id", "semi", maintain_order="left")
        .with_row_index("rule")
    )
    unexplained = _unexplained(copies, holdings, rules)
    no_rules = pl.lit([], pl.List(rucio_rules.RULE_ID))
    rows = pl.concat(
        [
            holdings.join(unexplained, _COPY, "anti"),
            holdings.join(unexplained, _COPY, "semi").with_columns(**_NO_AMOUNTS),
            unexplained.select(*_COPY, rules=no_rules, bytes=pl.col("locked_bytes").fill_null(0)),
        ],
        how="diagonal",
    )
    number = pl.element().replace_strict(stored_rules["id"], stored_rules["rule"], default=None, return_dtype=pl.UInt32)
    stored_holdings = rows.select(*_COPY, pl.col("rules").list.eval(number).list.drop_nulls(), "bytes")
    return stored_rules.drop("ok_locks").with_columns(rucio_rules.as_bytes(stored_rules["id"])), as_text(
        stored_holdings
    )


def _unexplained(copies: pl.DataFrame, holdings: pl.DataFrame, rules: pl.DataFrame) -> pl.DataFrame:
    """The copies that are not explained."""
    has_all_rules = pl.col("rules").list.eval(pl.element().is_in(rules["id"].implode())).list.all()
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
    found = holdings.select(id="rules", found="files").explode("id").group_by("id").sum()
    compared = rules.select("id", "ok_locks").join(found, "id", "left", maintain_order="left")
    return compared.select((pl.col("found") == pl.coalesce("ok_locks", "found")).fill_null(False)).to_series()
