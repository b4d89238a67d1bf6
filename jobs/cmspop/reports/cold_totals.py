"""Cold bytes by site, tier, state on tape, and whose rules hold them."""

import polars as pl

from cmspop.history.copies import TIER
from cmspop.history.owners import COPY, Owners, category

UNLOCKED, UNEXPLAINED, UNKNOWN, BY_HAND = "(unlocked)", "(unexplained)", "(unknown)", "(no subscription)"
OF_COPIES, OF_RULES = ("all", "site", "tier", "tape"), ("category", "account", "subscription")
TITLES = {
    "site": "Site",
    "tier": "Data tier",
    "tape": "On tape",
    "category": "Owner category",
    "account": "Account",
    "subscription": "Subscription",
}
_BYTES = pl.col("bytes")


def add_up(cold: pl.DataFrame, owners: Owners | None, on_any_tape: pl.Series) -> pl.DataFrame:
    """by, name, datasets, bytes, locked_bytes, unlocked_bytes, never_expiring_bytes, bytes_on_tape.

    What the replica day does not say is null. Bytes that several owners hold count once for each.
    """
    parts = _parts(cold.with_columns(all=pl.lit("all"), tier=TIER, tape=_tape_state(on_any_tape)), owners)
    tables = [_totals(parts, by) for by in OF_COPIES]
    if owners:
        names = owners.rules.select(
            rules="rule",
            category=category(),
            account=pl.col("account").cast(pl.String),
            subscription=pl.col("subscription").cast(pl.String).fill_null(BY_HAND),
            is_lasting=pl.col("expires").is_null(),
        )
        nobody = pl.when("is_locked").then(pl.lit(UNEXPLAINED)).otherwise(pl.lit(UNLOCKED))
        locks = parts.drop("is_lasting").with_row_index("part").explode("rules").join(names, "rules", "left")
        locks = locks.with_columns(pl.col(OF_RULES).fill_null(nobody), pl.col("is_lasting").fill_null(False))
        for by in OF_RULES:
            once = locks.group_by("part", by).agg(
                pl.first("dataset", "bytes", "on_tape", "is_locked"), pl.any("is_lasting")
            )
            tables.append(_totals(once, by))
    return pl.concat(tables)


def _tape_state(datasets_on_tape: pl.Series) -> pl.Expr:
    """A day of format version 1 does not tell a part on tape from none."""
    has_some = pl.col("dataset").is_in(datasets_on_tape.implode())
    short = pl.when(has_some).then(pl.lit("partial")).otherwise(pl.lit("none"))
    short = pl.lit("incomplete") if datasets_on_tape.is_empty() else short
    return pl.when("on_tape").then(pl.lit("complete")).when(~pl.col("on_tape")).then(short).otherwise(pl.lit(UNKNOWN))


def _parts(cold: pl.DataFrame, owners: Owners | None) -> pl.DataFrame:
    """The copies, cut into their holdings and their unlocked rest."""
    copies = cold.select(*COPY, *OF_COPIES, "on_tape", "bytes", "locked_bytes")
    locked = copies.with_columns(bytes=pl.col("locked_bytes"), is_lasting=pl.lit(None, pl.Boolean))
    if owners:
        lasting = owners.rules.filter(pl.col("expires").is_null())["rule"].implode()
        locked = copies.drop("bytes").join(owners.holdings, COPY)
        locked = locked.with_columns(is_lasting=pl.col("rules").list.eval(pl.element().is_in(lasting)).list.any())
    is_known = pl.col("locked_bytes").is_not_null()
    rest = copies.with_columns(
        bytes=_BYTES - pl.col("locked_bytes").fill_null(0),
        is_locked=pl.when(is_known).then(False),
        is_lasting=pl.lit(False if owners else None, pl.Boolean),
    )
    return pl.concat([locked.with_columns(is_locked=True), rest], how="diagonal").filter(_BYTES > 0)


def _totals(parts: pl.DataFrame, by: str) -> pl.DataFrame:
    def bytes_where(condition: pl.Expr) -> pl.Expr:
        return pl.when(condition.count() > 0).then((_BYTES * condition).sum())

    totals = parts.group_by(name=by).agg(
        datasets=pl.col("dataset").n_unique().cast(pl.Int64),
        bytes=_BYTES.sum(),
        locked_bytes=bytes_where(pl.col("is_locked")),
        unlocked_bytes=bytes_where(~pl.col("is_locked")),
        never_expiring_bytes=bytes_where(pl.col("is_lasting")),
        bytes_on_tape=bytes_where(pl.col("on_tape")),
    )
    return totals.sort("bytes", "name", descending=[True, False]).select(pl.lit(by).alias("by"), pl.all())
