"""One run at a time on a local file or folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
