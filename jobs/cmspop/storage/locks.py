"""One run at a time: a lock for a local file or folder, and a lease for any storage."""

import logging
import os
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from cmspop.errors import CmspopError
from cmspop.storage.files import Storage

LEASE_SECONDS = 300
log = logging.getLogger(__name__)


@contextmanager
def local_lock(path: Path) -> Iterator[None]:
    """Hold a folder, or a file that need not exist yet, against other runs."""
    from filelock import FileLock, Timeout  # It imports asyncio, which would slow every command's start.

    lock = FileLock(path / ".lock" if path.is_dir() else path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning("Waiting for another run that is using %s", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def owner_stamp() -> str:
    """`TIME-HOST-PID`, for the name of something that this process is using."""
    return f"{time.time_ns()}-{_host()}-{os.getpid()}"


def is_abandoned(stamped_name: str, after_seconds: float) -> bool:
    """Whether the name, which ends in `-STAMP`, is that old or belongs to a dead process on this host."""
    _, stamped_ns, host, pid = stamped_name.rsplit("-", 3)
    return time.time() - int(stamped_ns) / 1e9 > after_seconds or (host == _host() and not psutil.pid_exists(int(pid)))


def _host() -> str:
    return uuid.uuid5(uuid.NAMESPACE_DNS, socket.gethostname()).hex[:12]


@dataclass
class Lease:
    """A folder with one file, whose name says who holds it and since when. Every change is an atomic rename."""

    storage: Storage
    folder: str
    token: str

    def renew(self) -> None:
        """Call it more often than every `LEASE_SECONDS`. It fails if another run has taken the lease over."""
        try:
            self.storage.rename(self.token, token := f"{self.folder}/holder-{owner_stamp()}")
        except FileNotFoundError:
            raise CmspopError(f"this run stalled, and another has taken over {self.folder}") from None
        self.token = token


@contextmanager
def lease(storage: Storage, folder: str) -> Iterator[Lease]:
    """Wait until no run on any host holds `folder`, and hold it."""
    has_waited = False
    while not (held := _take(storage, folder)):
        if not has_waited:
            log.warning("Waiting for another run that holds %s", folder)
        has_waited = True
        time.sleep(0.5)
    try:
        yield held
    finally:
        with suppress(CmspopError, OSError):  # A lease that cannot be given back expires.
            held.renew()
            storage.rename(folder, released := f"{folder}-{owner_stamp()}")
            storage.remove(released)


def _take(storage: Storage, folder: str) -> Lease | None:
    for token in storage.list_folder(folder):
        if is_abandoned(token.name, LEASE_SECONDS):
            with suppress(CmspopError):  # Another run that was waiting was quicker.
                (taken := Lease(storage, folder, token.path)).renew()
                return taken
        return None
    stamp = owner_stamp()
    storage.write_bytes(f"{folder}-{stamp}/holder-{stamp}", b"")
    try:
        storage.rename(f"{folder}-{stamp}", folder)
    except FileExistsError:
        storage.remove(f"{folder}-{stamp}")
        return None
    return Lease(storage, folder, f"{folder}/holder-{stamp}")
