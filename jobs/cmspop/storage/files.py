"""Files by path: a Hadoop URI such as `hdfs:///cms`, or a local path.

Failures are `OSError`s that name the path. A `ConnectionError` means that the whole cluster is out of reach.
"""

import re
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, BinaryIO

from cmspop.storage.entry import Entry
from cmspop.storage.installation import spark_defaults
from cmspop.storage.local import LocalFiles

if TYPE_CHECKING:
    from cmspop.storage.hadoop import HadoopFiles

_PREFIX = "spark.hadoop."
# Asking costs a call for each file. Closing changes a file's time, so one that was open for longer makes its day stale.
_LONGEST_OPEN_SECONDS = 7 * 24 * 3600


def is_local(path: str) -> bool:
    return path.startswith("file:") or not re.match(r"[a-zA-Z][\w+.-]*:/", path)


@dataclass(frozen=True)
class Storage:
    """It holds only configuration, so a Spark task that is given one sees the files that the driver sees."""

    hadoop_properties: tuple[tuple[str, str], ...] = ()  # The `spark.hadoop.*` entries of the settings.

    def __reduce__(self) -> tuple[type["Storage"], tuple[object]]:
        """A copy also carries the entries of this host's `spark-defaults.conf`, which an executor does not have."""
        return Storage, (tuple(_with_site_defaults(self).items()),)

    def on_default_file_system(self, path: str) -> str:
        """What Hadoop takes an absolute path with no scheme to mean."""
        system = _hadoop_files(self).default_file_system()
        return path if is_local(system) else system.rstrip("/") + path

    def list_folder(self, path: str) -> list[Entry]:
        """The folder's entries by name; none if it does not exist. An unreachable file system is an error."""
        try:
            return sorted(self._files(path).list_folder(path), key=lambda entry: entry.path)
        except FileNotFoundError:
            return []

    def is_folder(self, path: str) -> bool:
        return self._files(path).is_folder(path)

    def is_open(self, file: Entry) -> bool:
        """Whether a writer still has the file open. Only HDFS can tell."""
        is_recent = time.time() - file.modified_ms / 1000 < _LONGEST_OPEN_SECONDS
        try:
            return is_recent and self._files(file.path).is_open(file.path)
        except FileNotFoundError:
            return True  # Its writer has renamed it since the listing.

    def open_file(self, path: str) -> BinaryIO:
        return self._files(path).open(path)

    def read_bytes(self, path: str) -> bytes:
        with self.open_file(path) as file:
            return file.read()

    def write_bytes(self, path: str, content: bytes | Iterable[bytes], private: bool = False) -> None:
        """Create or replace a file, with its folders. Readers see the old content or the new, never a part.

        A `private` file can be read by its owner alone, from its first byte.
        """
        draft = f"{path.rpartition('/')[0] or '.'}/.{uuid.uuid4().hex}.tmp"
        try:
            with self.removing_on_failure(draft):
                self._files(path).write(draft, [content] if isinstance(content, bytes) else content, private)
                self._files(path).rename(draft, path, overwrite=True)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, path) from error

    def rename(self, source: str, target: str) -> None:
        """Raises `FileExistsError` if the target exists."""
        self._files(source).rename(source, target, overwrite=False)

    def remove(self, path: str) -> None:
        """Remove a file or a whole folder, if it exists."""
        self._files(path).remove(path)

    @contextmanager
    def removing_on_failure(self, draft: str) -> Iterator[None]:
        """What made the block fail often makes the removal fail too, and it is the first failure that is raised."""
        try:
            yield
        except BaseException:
            with suppress(OSError):
                self.remove(draft)
            raise

    def _files(self, path: str) -> "LocalFiles | HadoopFiles":
        return LocalFiles() if is_local(path) else _hadoop_files(self)


LOCAL = Storage()  # For paths that are known to be on this machine's disk.


@cache
def _hadoop_files(storage: Storage) -> "HadoopFiles":
    from cmspop.storage.hadoop import HadoopFiles

    return HadoopFiles({key.removeprefix(_PREFIX): value for key, value in _with_site_defaults(storage).items()})


def _with_site_defaults(storage: Storage) -> dict[str, str]:
    site = {key: value for key, value in spark_defaults().items() if key.startswith(_PREFIX)}
    return site | dict(storage.hadoop_properties)
