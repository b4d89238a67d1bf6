"""Who holds the copies of one replica day, by Rucio's rules. `cmspop.phedex.layout` describes the tables."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from cmspop.daily.published import PublishedDay
from cmspop.history.months import Measure, day_by_day
from cmspop.history.owner_names import ACCOUNTS, CRAB_ACTIVITY
from cmspop.history.reading import has_file, read_side_file
from cmspop.history.store import History
from cmspop.phedex.layout import COPIES, HOLDINGS, RULES, USAGE
from cmspop.phedex.pipeline import PHEDEX

COPY = ["dataset", "node"]


@dataclass(frozen=True)
class Owners:
    rules: pl.DataFrame
    holdings: pl.DataFrame


def owners_on(history: History, day: date) -> Owners | None:
    """None for a day of PhEDEx, or one whose dump had no rules."""
    return _read_owners(history.day(PHEDEX, day))


def _read_owners(published: PublishedDay) -> Owners | None:
    if not has_file(published, RULES):
        return None
    return Owners(read_side_file(published, RULES), read_side_file(published, HOLDINGS))


def tape_copies_on(history: History, day: date) -> pl.DataFrame:
    """dataset, node, on_disk, bytes, complete, locked_bytes. A day of format version 1 has none."""
    schema = {"dataset": pl.String, "node": pl.String, "on_disk": pl.Boolean, "bytes": pl.Int64}
    schema |= {"complete": pl.Boolean, "locked_bytes": pl.Int64}
    return _optional(history, day, COPIES, pl.Schema(schema)).filter(~pl.col("on_disk"))


def usage_on(history: History, day: date) -> pl.DataFrame:
    """node, capacity, used."""
    return _optional(history, day, USAGE, pl.Schema({"node": pl.String, "capacity": pl.Int64, "used": pl.Int64}))


def _optional(history: History, day: date, name: str, schema: pl.Schema) -> pl.DataFrame:
    published = history.day(PHEDEX, day)
    return read_side_file(published, name, schema.names()) if has_file(published, name) else schema.to_frame()


def category() -> pl.Expr:
    """Of a row of the rules."""
    account = pl.col("account").cast(pl.String)
    named = {name: kind for kind, names in ACCOUNTS.items() for name in names}
    return pl.coalesce(
        account.replace_strict(named, default=None),
        pl.when(pl.col("activity") == CRAB_ACTIVITY).then(pl.lit("Crab")),
        pl.when(account.str.contains("(?i)local")).then(pl.lit("Local")),
        pl.lit("User"),
    )


def _bytes_by_category(published: PublishedDay) -> pl.DataFrame:
    if not (owners := _read_owners(published)):
        return pl.DataFrame(schema={**OWNED.keys, "amount": pl.Int64})
    categories = owners.rules.select(rules="rule", category=category())
    locks = owners.holdings.with_row_index("holding").filter(pl.col("bytes") > 0).explode("rules")
    once = locks.join(categories, "rules").unique(["holding", "category"])
    return once.select("dataset", "category", site="node", amount="bytes")


# Bytes that rules of two categories lock count for both.
OWNED = Measure(
    name="owned",
    pipeline=PHEDEX,
    keys={"site": pl.String, "dataset": pl.String, "category": pl.String},
    fill=day_by_day(_bytes_by_category),
)
