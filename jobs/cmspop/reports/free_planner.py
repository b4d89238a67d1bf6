"""Choosing the copies that go and the rules that end. Frames in, frames out; where anything is unknown, a copy stays.

`copies` has a row for each dataset and node, tape too: dataset, node, on_disk, bytes, complete, locked_bytes, cold,
on_tape, kept, last_use. `locked_bytes` is null where the catalogue has no locks.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import polars as pl

from cmspop.history.owners import COPY, Owners


class Reason(StrEnum):
    """Why a cold copy is not in the plan. Where several hold, the first is given."""

    KEPT = "on the keep list"
    NOT_ON_TAPE = "not complete on tape"
    TAPE_NOT_KEPT = "no lasting rule keeps its copy on tape"
    UNEXPLAINED = "it has a lock that cannot be explained"
    UNLOCKED = "unlocked: Rucio already reclaims it"
    RULE_LOCKED = "a rule is locked"
    RULE_RECENT = "a rule was made in the window or since"
    RULE_MOVING = "a rule is being moved"
    RULE_ON_TAPE = "a rule also locks tape"
    RULE_UNKNOWN = "not all that a rule locks is known"
    RULE_SHARED = "a rule also locks a copy that must stay"
    NOT_NEEDED = "not needed to reach the target"


_REASON = pl.Enum([reason.value for reason in Reason])


@dataclass(frozen=True)
class Plan:
    going: pl.DataFrame  # dataset, bytes, cumulative_bytes, last_use, rules: in order.
    left_out: pl.DataFrame  # dataset, bytes, reason: largest first.
    released: pl.DataFrame  # rule, dataset, node, bytes: all that the ending rules lock, at every site.
    bytes_elsewhere: int  # Unlocked at other sites, because a rule can lock copies at several.


def make_plan(
    copies: pl.DataFrame, owners: Owners | None, nodes: Collection[str], window_start: date, target: int
) -> Plan:
    """With no owners, the plan is of the copies that no lock is known to hold."""
    holdings = owners.holdings if owners else _unexplained_holdings(copies)
    disk = _with_own_reasons(copies, holdings, owners)
    here = disk.filter("cold", pl.col("node").is_in(nodes))
    held_here = holdings.filter(pl.col("node").is_in(nodes)).join(here, COPY, "semi").with_row_index("holding")
    locks = held_here.explode("rules").drop_nulls("rules").rename({"rules": "rule"})
    reach = _reach_of(locks["rule"], holdings)

    datasets = here.group_by("dataset").agg(
        pl.sum("bytes"), pl.max("last_use"), pl.min("reason"), freed=pl.coalesce("locked_bytes", "bytes").sum()
    )
    if owners:
        datasets = _with_rule_reasons(datasets, locks, _lasting_rules(owners.rules, reach, disk, copies, window_start))
    rules = locks.group_by("dataset").agg(rules=pl.col("rule").unique().sort())
    ranked = (
        datasets.join(rules, "dataset", "left")
        .with_columns(pl.col("rules").fill_null([]))
        .sort("last_use", "freed", "dataset", descending=[False, True, False])
    )

    is_chosen = pl.col("dataset").is_in(_choose(ranked.filter(pl.col("reason").is_null()), held_here, target))
    going = ranked.filter(is_chosen).select(
        "dataset", bytes="freed", cumulative_bytes=pl.col("freed").cum_sum(), last_use="last_use", rules="rules"
    )
    left_out = ranked.filter(~is_chosen).select("dataset", "bytes", pl.col("reason").fill_null(Reason.NOT_NEEDED.value))
    ending = going["rules"].explode().drop_nulls().implode()
    released = reach.filter(pl.col("rule").is_in(ending))
    elsewhere = released.filter(~pl.col("node").is_in(nodes)).group_by("holding")
    unlocked = elsewhere.agg(pl.first("bytes", "rule_count"), ended=pl.len()).filter(
        pl.col("ended") == pl.col("rule_count")
    )
    return Plan(
        going,
        left_out.sort("bytes", "dataset", descending=[True, False]),
        released.group_by("rule", *COPY).agg(pl.sum("bytes")).sort("rule", *COPY),
        int(unlocked["bytes"].sum()),
    )


def _first_reason(reasons: Mapping[Reason, pl.Expr]) -> pl.Expr:
    """A condition that is null counts as met."""
    return pl.coalesce(pl.when(met.fill_null(True)).then(pl.lit(why.value, _REASON)) for why, met in reasons.items())


def _unexplained_holdings(copies: pl.DataFrame) -> pl.DataFrame:
    locked = copies.filter("on_disk", pl.col("locked_bytes") > 0)
    return locked.select(*COPY, rules=pl.lit([], pl.List(pl.UInt32)), bytes="locked_bytes")


def _with_own_reasons(copies: pl.DataFrame, holdings: pl.DataFrame, owners: Owners | None) -> pl.DataFrame:
    """The cold copies on disk, each with the `reason` to stay that it has whatever its rules are like."""
    unexplained = holdings.filter(pl.col("rules").list.len() == 0).select(*COPY, is_unexplained=True).unique()
    reason = _first_reason(
        {
            Reason.KEPT: pl.col("kept"),
            Reason.NOT_ON_TAPE: ~pl.col("on_tape"),
            Reason.TAPE_NOT_KEPT: ~pl.col("dataset").is_in(_kept_on_tape(copies, owners).implode()),
            Reason.UNEXPLAINED: pl.col("is_unexplained").is_not_null(),
            Reason.UNLOCKED: pl.col("locked_bytes").eq_missing(0),
        }
    )
    return copies.filter("on_disk", "cold").join(unexplained, COPY, "left").with_columns(reason=reason)


def _kept_on_tape(copies: pl.DataFrame, owners: Owners | None) -> pl.Series:
    """The datasets whose files Rucio will not reclaim from tape, provided that tape has them all."""
    tape = copies.filter(~pl.col("on_disk"))
    is_lasting = (pl.col("locked_bytes") == pl.col("bytes")).fill_null(True)
    if owners:
        never_ending = owners.rules.filter(pl.col("expires").is_null() | pl.col("locked"))["rule"].implode()
        ending = owners.holdings.filter(~pl.col("rules").list.eval(pl.element().is_in(never_ending)).list.any())
        tape = tape.join(ending.select(*COPY, is_ending=True).unique(), COPY, "left")
        is_lasting &= pl.col("is_ending").is_null()
    # A dataset can be spread over several tapes, none of which has it all.
    is_safe = (pl.col("is_lasting") & pl.col("complete")).any() | pl.col("is_lasting").all()
    at_risk = (
        tape.with_columns(is_lasting=is_lasting).group_by("dataset").agg(is_safe=is_safe).filter(~pl.col("is_safe"))
    )
    return copies.filter("cold").select("dataset").unique().join(at_risk, "dataset", "anti")["dataset"]


def _reach_of(rules: pl.Series, holdings: pl.DataFrame) -> pl.DataFrame:
    """rule, holding, dataset, node, bytes, rule_count: a row for each holding of each of these rules."""
    locks = holdings.with_row_index("holding").with_columns(rule_count=pl.col("rules").list.len()).explode("rules")
    return locks.rename({"rules": "rule"}).filter(pl.col("rule").is_in(rules.implode()))


def _lasting_rules(
    rules: pl.DataFrame, reach: pl.DataFrame, disk: pl.DataFrame, copies: pl.DataFrame, window_start: date
) -> pl.DataFrame:
    """rule, reason: those that must not end."""
    free_to_go = disk.filter(pl.col("reason").is_null()).select(*COPY, may_go=True)
    places = (
        reach.join(free_to_go, COPY, "left")
        .group_by("rule")
        .agg(
            locks_tape=pl.col("node").is_in(copies.filter(~pl.col("on_disk"))["node"].unique().implode()).any(),
            is_shared=pl.col("may_go").is_null().any(),
        )
    )
    reason = _first_reason(
        {
            Reason.RULE_LOCKED: pl.col("locked"),
            Reason.RULE_RECENT: pl.col("created").dt.date() >= window_start,
            Reason.RULE_MOVING: pl.col("has_child"),  # Rucio does not let such a rule expire.
            Reason.RULE_ON_TAPE: pl.col("locks_tape"),
            Reason.RULE_UNKNOWN: ~pl.col("all_locks_found"),
            Reason.RULE_SHARED: pl.col("is_shared"),
        }
    )
    return places.join(rules, "rule", "left").select("rule", reason=reason).drop_nulls("reason")


def _with_rule_reasons(datasets: pl.DataFrame, locks: pl.DataFrame, lasting: pl.DataFrame) -> pl.DataFrame:
    """A copy goes whole or not at all, so a rule also lasts if its end could unlock part of a copy that stays."""
    while True:
        judged = locks.join(lasting, "rule", "left")
        by_rule = judged.group_by("dataset").agg(by_rule=pl.min("reason"))
        found = datasets.join(by_rule, "dataset", "left").with_columns(reason=pl.coalesce("reason", "by_rule"))
        exposed = judged.join(found.drop_nulls("reason"), "dataset", "semi").filter(
            pl.col("reason").is_null().all().over("holding"), pl.col("bytes") > 0
        )
        if exposed.is_empty():
            return found.drop("by_rule")
        shared = exposed.select(pl.col("rule").unique(), reason=pl.lit(Reason.RULE_SHARED.value, _REASON))
        lasting = pl.concat([lasting, shared])


def _choose(candidates: pl.DataFrame, holdings: pl.DataFrame, target: int) -> list[str]:
    """Datasets in their order, each with all others that its rules' end would begin to unlock."""
    offers = {name: (size, rules) for name, size, rules in candidates.select("dataset", "freed", "rules").iter_rows()}
    holdings_of_rule = defaultdict(list)
    for name, rules in holdings.filter(pl.col("bytes") > 0).select("dataset", "rules").iter_rows():
        for rule in rules:
            holdings_of_rule[rule].append((name, rules))

    chosen: set[str] = set()
    ended: set[int] = set()
    total = 0
    for first in offers:
        pending = [first] if total < target else []
        while pending:
            if (name := pending.pop()) not in chosen:
                chosen.add(name)
                size, rules = offers[name]
                total += size
                newly_ended = set(rules) - ended
                ended |= newly_ended
                touched = (holding for rule in newly_ended for holding in holdings_of_rule[rule])
                pending += [other for other, its_rules in touched if ended.issuperset(its_rules)]
    return list(chosen)
