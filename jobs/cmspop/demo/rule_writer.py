"""Writing Rucio's rules, locks, subscriptions and usage as its dumps have them."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cmspop.days import midnight_ms
from cmspop.demo.model import Replica
from cmspop.demo.part_files import write_avro


@dataclass(frozen=True)
class Rule:
    number: int
    account: str
    replicas: tuple[Replica, ...]  # The blocks that it locks, and where.
    created: date
    expires: date | None = None
    locked: bool = False
    activity: str = "User Subscriptions"
    subscription: str | None = None
    comment: str | None = None
    child: int | None = None
    files: tuple[str, ...] | None = None  # It locks only these, one by one, and so has no row in `dataset_locks`.

    @property
    def id(self) -> bytes:
        return rucio_id(f"rule {self.number}")

    def locks(self) -> Iterator[tuple[str, Replica]]:
        """Each file's name, whether it has arrived or not."""
        for replica in self.replicas:
            yield from ((name, replica) for name in replica.block.files if self.files is None or name in self.files)


def rucio_id(name: str) -> bytes:
    return hashlib.md5(name.encode()).digest()


def rse_name(node: str) -> str:
    return node.replace("_MSS", "_Tape")


def lock_counts(rules: Sequence[Rule]) -> Counter[tuple[str, str]]:
    """LOCK_CNT, by file name and node."""
    return Counter((name, replica.node) for rule in rules for name, replica in rule.locks())


def write_rules(dump: Path, rules: Sequence[Rule]) -> None:
    """`rules`, `locks`, `dataset_locks` and `subscriptions`, in a day's folder of Rucio's dumps."""
    ids = dict.fromkeys(["ID", "SUBSCRIPTION_ID", "CHILD_RULE_ID"], "bytes")
    words = dict.fromkeys(["ACCOUNT", "ACTIVITY", "COMMENTS", "LOCKED", "LOCKS_OK_CNT"], "string")
    write_avro(dump / "rules", ids | words | {"CREATED_AT": "long", "EXPIRES_AT": "long"}, map(_rule_row, rules))

    lock = {"SCOPE": "string", "NAME": "string", "RSE_ID": "bytes", "RULE_ID": "bytes", "ACCOUNT": "string"}
    lock |= {"STATE": "string", "BYTES": "string"}
    of_files = (
        (*_lock_row(rule, name, replica, name in replica.files), str(replica.block.file_bytes))
        for rule in rules
        for name, replica in rule.locks()
    )
    write_avro(dump / "locks", lock, of_files)
    of_blocks = (
        (*_lock_row(rule, block.name, replica, not replica.absent_files), str(count * block.file_bytes), str(count))
        for rule in rules
        if rule.files is None
        for replica in rule.replicas
        for block, count in [(replica.block, len(replica.block.files))]
    )
    write_avro(dump / "dataset_locks", lock | {"LENGTH": "string"}, of_blocks)

    names = sorted({rule.subscription for rule in rules if rule.subscription})
    write_avro(dump / "subscriptions", {"ID": "bytes", "NAME": "string"}, ((rucio_id(name), name) for name in names))


def write_usage(dump: Path, replicas: Sequence[Replica], capacities: Mapping[str, int]) -> None:
    """`rse_usage`, for the nodes whose capacity is given."""
    used: Counter[str] = Counter()
    for replica in replicas:
        used[replica.node] += len(replica.files) * replica.block.file_bytes
    rows = (
        (rucio_id(rse_name(node)), source, str(size))
        for node, capacity in capacities.items()
        for source, size in [("static", capacity), ("rucio", used[node])]
    )
    write_avro(dump / "rse_usage", {"RSE_ID": "bytes", "SOURCE": "string", "USED": "string"}, rows)


def _rule_row(rule: Rule) -> tuple[object, ...]:
    return (
        rule.id,
        rucio_id(rule.subscription) if rule.subscription else None,
        None if rule.child is None else rucio_id(f"rule {rule.child}"),
        rule.account,
        rule.activity,
        rule.comment,
        str(int(rule.locked)),
        str(sum(name in replica.files for name, replica in rule.locks())),
        midnight_ms(rule.created),
        midnight_ms(rule.expires) if rule.expires else None,
    )


def _lock_row(rule: Rule, name: str, replica: Replica, has_arrived: bool) -> tuple[object, ...]:
    return "cms", name, rucio_id(rse_name(replica.node)), rule.id, rule.account, "O" if has_arrived else "R"
