"""Sending a day at least once: a retry resumes, and nothing is sent again unasked."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from msgspec.structs import replace

from cmspop import progress
from cmspop.errors import DataError, NeedsResendError
from cmspop.monit.broker import Broker
from cmspop.monit.credentials import Destination, FileDestination
from cmspop.monit.documents import Table, documents
from cmspop.monit.ledger import Delivery, read_ledger, record, sending_state
from cmspop.publishing import recover
from cmspop.summary import SUMMARY, read_summary

BATCH = 1000


def send_day(folder: str, destination: Destination, resend: bool = False) -> str:
    """Returns what was done, in words."""
    recover(folder)
    table, summary = Table.read(folder), read_summary(folder)
    digest = table.digest
    if summary and summary.digest != digest:
        raise DataError(f"the CSV in {folder} is not the one that its {SUMMARY} describes: run the day again")
    address = destination.address
    last = read_ledger(folder).deliveries.get(address)

    if last and last.digest == digest and not last.is_complete:
        delivery = last
    elif (state := sending_state(summary, last)) == "unsent" or resend:
        # CMSSpark's documents count as the first revision.
        revision = last.revision + 1 if last else 1 if state == "unsent" else 2
        delivery = Delivery(digest, revision, summary.rows if summary else sum(1 for _ in table.rows()))
    elif state == "changed":
        raise NeedsResendError(
            f"{folder} has changed since it was sent to {address}, and MONIT may keep both versions: "
            "use `--resend` (the DAG's `resend`) to send it again"
        )
    else:
        return f"{folder} was already sent{f' to {address}' if last else ' by CMSSpark'}; `--resend` sends it again"

    remaining = documents(table, destination, delivery.revision, skip=delivery.confirmed)
    resumed = f", resuming after {delivery.confirmed:,}" if delivery.confirmed else ""
    with _open(destination) as send, progress.step(f"Sending to {address}") as report:
        # Before the first batch, since a batch may arrive although its receipt does not.
        record(folder, address, delivery)
        while batch := list(islice(remaining, BATCH)):
            send(batch)
            delivery = replace(delivery, confirmed=delivery.confirmed + len(batch))
            record(folder, address, delivery)
            report(delivery.confirmed, delivery.rows)
    return f"{address} confirmed all {delivery.rows:,} documents of {folder} (revision {delivery.revision}{resumed})"


@contextmanager
def _open(destination: Destination) -> Iterator[Callable[[Sequence[bytes]], None]]:
    if not isinstance(destination, FileDestination):
        with Broker(destination) as broker:
            yield broker.send
        return

    destination.path.parent.mkdir(parents=True, exist_ok=True)
    with destination.path.open("ab") as file:

        def append(batch: Sequence[bytes]) -> None:
            file.write(b"\n".join([*batch, b""]))
            file.flush()
            os.fsync(file.fileno())

        yield append
