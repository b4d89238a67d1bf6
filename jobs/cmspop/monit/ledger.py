"""What has been sent of a day, by content and destination. It lies beside the day's folder, to outlive a rerun."""

from typing import Literal

import msgspec

from cmspop.daily.summary import Summary
from cmspop.storage import LOCAL, records
from cmspop.storage.publishing import hidden_sibling


class Delivery(msgspec.Struct, frozen=True):
    digest: str
    revision: int
    rows: int
    confirmed: int = 0

    @property
    def is_complete(self) -> bool:
        return self.confirmed == self.rows


class Ledger(records.Record):
    deliveries: dict[str, Delivery] = {}


def read_ledger(folder: str) -> Ledger:
    return records.load(LOCAL, hidden_sibling(folder, "monit.json"), Ledger) or Ledger()


def record(folder: str, address: str, delivery: Delivery) -> None:
    ledger = read_ledger(folder)
    ledger.deliveries[address] = delivery
    records.save(LOCAL, hidden_sibling(folder, "monit.json"), ledger)


def sending_state(summary: Summary | None, last: Delivery | None) -> Literal["done", "unsent", "changed"]:
    """`changed` means that MONIT may hold rows of another version of the day."""
    if summary is None:  # CMSSpark wrote and sent it.
        return "done"
    if last is None:
        return "changed" if summary.replaces_cmsspark else "unsent"
    if last.digest == summary.digest:
        return "done" if last.is_complete else "unsent"
    return "changed"
