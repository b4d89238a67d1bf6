"""Who holds the demo's copies: Rucio's rules, and each site's capacity."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import groupby

from cmspop.days import ONE_DAY
from cmspop.demo.model import Replica
from cmspop.demo.rule_writer import Rule

# An account, and the subscription that makes its rules. None is a copy that no rule holds any more.
_OWNERS = (
    ("transfer_ops", "Analysis formats on disk"),
    ("wmcore_output", None),
    ("crab_input", None),
    ("transfer_ops", None),
    ("t2_local_users", None),
    ("user7", None),
    None,
)


def rules_of(replicas: Sequence[Replica], last_day: date) -> list[Rule]:
    """One rule for nearly every copy of a dataset. Some are locked, and some expire by themselves."""

    def copy_of(replica: Replica) -> tuple[int, str]:
        return replica.block.dataset.id, replica.node

    rules = []
    for (dataset_id, node), group in groupby(sorted(replicas, key=copy_of), copy_of):
        blocks, number = tuple(group), dataset_id * 1000 + sum(node.encode()) % 1000  # The same on every day.
        if node.endswith("_MSS"):
            rules.append(Rule(number, "wmcore_output", blocks, blocks[0].created, activity="Production Output"))
        elif owner := _OWNERS[number % len(_OWNERS)]:
            account, subscription = owner
            expires = last_day + 200 * ONE_DAY if account in ("crab_input", "user7") else None
            rule = Rule(number, account, blocks, blocks[0].created, expires, subscription=subscription)
            rules.append(replace(rule, locked=number % 13 == 0))
    return rules


def capacities(replicas: Sequence[Replica]) -> dict[str, int]:
    """Every disk is 95% full."""
    used: Counter[str] = Counter()
    for replica in replicas:
        used[replica.node] += len(replica.files) * replica.block.file_bytes
    return {node: size * 100 // 95 for node, size in used.items() if not node.endswith("_MSS")}
