"""Sending a day's totals of cold data. They are stored first, so that a retry sends the same rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import msgspec
import xxhash

from cmspop.daily.deliveries import Delivery, last_delivery, sending_lease
from cmspop.days import midnight_ms
from cmspop.monit.delivery import deliver
from cmspop.settings.credentials import Credentials, Destination
from cmspop.storage import Storage, records

IDENTITY = ("days", "by", "name")


class _Stored(records.Record, kw_only=True):
    rows: list[dict[str, Any]]


@dataclass(frozen=True)
class DayTotals:
    storage: Storage
    home: str
    day: date

    def folder(self) -> str:
        return f"{self.home}/{self.day}"


def send_totals(
    totals: DayTotals, destination: Destination, kind: str, add_up: Callable[[], list[dict[str, Any]]], resend: bool
) -> str:
    """Returns what was done. `kind` is the documents' type, and `add_up` is called only for a new delivery."""
    path, address = f"{totals.folder()}/totals.json", destination.address
    if isinstance(destination, Credentials):
        destination = msgspec.structs.replace(destination, type=kind)
    else:
        destination = replace(destination, type=kind)
    with sending_lease(totals) as lease:
        last = last_delivery(totals, address)
        if last and last.is_complete and not resend:
            return f"The totals of {totals.day} were already sent to {address}; `--resend` sends them again"
        stored = records.load(totals.storage, path, _Stored) if last and not last.is_complete else None
        if not (last and stored and last.digest == _digest(stored)):
            records.save(totals.storage, path, stored := _Stored(rows=add_up()))
            last = Delivery(_digest(stored), last.revision + 1 if last else 1, len(stored.rows))
        rows = (row | {"timestamp": midnight_ms(totals.day)} for row in stored.rows)
        return deliver(totals, destination, lease, last, rows, IDENTITY)


def _digest(stored: _Stored) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(stored.rows))
