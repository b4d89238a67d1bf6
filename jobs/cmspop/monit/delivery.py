"""Sending a day at least once: a retry resumes, and nothing is sent again unasked."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from cmspop import progress
from cmspop.daily.summary import SUMMARY, read_summary
from cmspop.errors import DataError, NeedsResendError, writing
from cmspop.monit.broker import Broker
from cmspop.monit.credentials import Destination, FileDestination
from cmspop.monit.documents import Table, documents
from cmspop.monit.ledger import Delivery, read_ledger, record, sending_state
from cmspop.storage import LOCAL
from cmspop.storage.publishing import recover

BATCH = 1000


def send_day(folder: str, destination: Destination, resend: bool = False) -> str:
    """Returns what was done, in words."""
    recover(LOCAL, folder)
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
    if isinstance(destination, FileDestination):
        yield partial(_append, destination.path)
    else:
        with Broker(destination) as broker:
            yield broker.send


def _append(path: Path, batch: Sequence[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path), path.open("a+b") as file:
        file.seek(max(0, file.tell() - 1))
        # A kill or a full disk can leave half a line, which must not swallow the next document.
        mend = [b""] if file.read() not in (b"", b"\n") else []
        file.write(b"\n".join([*mend, *batch, b""]))
        file.flush()
        os.fsync(file.fileno())
