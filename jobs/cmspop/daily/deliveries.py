"""What has been sent of a day, by content and destination. It lies beside the day's folder, to outlive a rerun."""

from contextlib import AbstractContextManager
from typing import Literal, Protocol

import msgspec

from cmspop.daily.summary import Summary
from cmspop.errors import DataError
from cmspop.settings.credentials import is_same_destination
from cmspop.storage import Storage, records
from cmspop.storage.locks import Lease, lease
from cmspop.storage.publishing import hidden_sibling


class SentOutput(Protocol):
    """A day's folder whose rows go to MONIT, such as a `PublishedDay`."""

    @property
    def storage(self) -> Storage: ...

    def folder(self) -> str: ...


class Delivery(msgspec.Struct, frozen=True):
    digest: str
    revision: int
    rows: int
    confirmed: int = 0
    resent_by: tuple[str, ...] = ()  # The DAG runs whose `resend` has been used up.

    @property
    def is_complete(self) -> bool:
        return self.confirmed == self.rows


class _Ledger(records.Record, kw_only=True):
    format_version: int = 2
    deliveries: dict[str, Delivery] = {}  # By address, the last one used last.


def last_delivery(day: SentOutput, address: str | None) -> Delivery | None:
    """With no address, the last one to any destination."""
    sent = _read(day).items()
    matching = [delivery for other, delivery in sent if address is None or is_same_destination(address, other)]
    return matching[-1] if matching else None


def sending_lease(day: SentOutput) -> AbstractContextManager[Lease]:
    """Only its holder may send the day and record deliveries."""
    return lease(day.storage, f"{_path(day)}.lock")


def record_delivery(day: SentOutput, address: str, delivery: Delivery) -> None:
    others = {other: old for other, old in _read(day).items() if not is_same_destination(address, other)}
    records.save(day.storage, _path(day), _Ledger(deliveries=others | {address: delivery}))


def sending_state(summary: Summary | None, last: Delivery | None) -> Literal["done", "unsent", "changed"]:
    """`changed` means that MONIT may hold rows of another version of the day."""
    if summary is None:  # CMSSpark wrote and sent it.
        return "done"
    if last is None:
        return "changed" if summary.replaces_cmsspark else "unsent"
    if last.digest == summary.digest:
        return "done" if last.is_complete else "unsent"
    return "changed"


def _read(day: SentOutput) -> dict[str, Delivery]:
    try:
        return (records.load(day.storage, _path(day), _Ledger) or _Ledger()).deliveries
    except DataError as error:
        raise DataError(f"{error}. It records what MONIT has: restore it, or delete it to send the day anew") from None


def _path(day: SentOutput) -> str:
    return hidden_sibling(day.folder(), "monit.json")
