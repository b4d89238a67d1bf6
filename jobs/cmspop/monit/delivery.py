"""Sending a day at least once: a retry resumes, and nothing is sent again unasked."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from cmspop import progress
from cmspop.daily.deliveries import Delivery, SentOutput, last_delivery, record_delivery, sending_lease, sending_state
from cmspop.daily.published import PublishedDay
from cmspop.daily.summary import SUMMARY
from cmspop.errors import CmspopError, DataError, NeedsResendError, writing
from cmspop.monit.broker import Broker
from cmspop.monit.daily_rows import IDENTITY, DayCsv
from cmspop.monit.documents import Row, documents
from cmspop.settings.credentials import Destination, FileDestination
from cmspop.storage.locks import Lease

BATCH = 1000


def send_day(day: PublishedDay, destination: Destination, resend: bool = False, run_id: str | None = None) -> str:
    """Returns what was done, in words. A DAG run's `resend` works once, so that clearing the run sends nothing."""
    folder, address = day.folder(), destination.address
    day.recover()
    if not day.exists:
        raise CmspopError(f"{folder} holds no part-*.csv: give a day's folder, such as OUT/2017/02/01")
    with sending_lease(day) as lease:
        day.recover()  # The day may have been run again while we waited.
        table, last = DayCsv.read(day), last_delivery(day, address)
        if not (delivery := _next_delivery(day, table, last, resend, run_id)):
            sent = f"already sent to {address}" if last else "already sent by CMSSpark"
            return f"{folder} was {sent}; `--resend` (a new run with `resend`) sends it again"
        return deliver(day, destination, lease, delivery, table.rows(), IDENTITY)


def deliver(
    output: SentOutput,
    destination: Destination,
    lease: Lease,
    delivery: Delivery,
    rows: Iterable[Row],
    identity: Sequence[str],
) -> str:
    """Send the rows after those that `delivery` has confirmed, and record each batch. Returns what was done."""
    address, resumed = destination.address, f", resuming after {delivery.confirmed:,}" if delivery.confirmed else ""
    remaining = documents(islice(rows, delivery.confirmed, None), identity, destination, delivery.revision)
    batch = list(islice(remaining, BATCH))  # Rows that cannot be read must not count as a delivery that began.
    with _open(destination) as send, progress.step(f"Sending to {address}") as report:
        # Before the first batch, since a batch may arrive although its receipt does not.
        record_delivery(output, address, delivery)
        while batch:
            send(batch)
            lease.renew()
            delivery = replace(delivery, confirmed=delivery.confirmed + len(batch))
            record_delivery(output, address, delivery)
            report(delivery.confirmed, delivery.rows)
            batch = list(islice(remaining, BATCH))
    sent = f"all {delivery.rows:,} documents of {output.folder()}"
    return f"{address} confirmed {sent} (revision {delivery.revision}{resumed})"


def _next_delivery(
    day: PublishedDay, table: DayCsv, last: Delivery | None, resend: bool, run_id: str | None
) -> Delivery | None:
    """The delivery to begin or resume. None if MONIT has the day."""
    summary, digest, resent_by = day.summary(), table.digest, last.resent_by if last else ()
    if summary and summary.digest != digest:
        raise DataError(f"the CSV in {day.folder()} is not the one that its {SUMMARY} describes: run the day again")
    is_asked = resend and run_id not in resent_by
    if is_asked and run_id:
        resent_by = (*resent_by, run_id)

    if last and last.digest == digest and not last.is_complete:
        return replace(last, resent_by=resent_by)
    if (state := sending_state(summary, last)) == "unsent" or is_asked:
        # CMSSpark's documents count as the first revision.
        revision = last.revision + 1 if last else 1 if state == "unsent" else 2
        rows = summary.rows if summary else sum(1 for _ in table.rows())
        return Delivery(digest, revision, rows, resent_by=resent_by)
    if state == "changed":
        raise NeedsResendError(
            f"{day.folder()} has changed since it was sent, and MONIT may keep both versions: "
            "use `--resend` (a new run with `resend`) to send it again"
        )
    return None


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
