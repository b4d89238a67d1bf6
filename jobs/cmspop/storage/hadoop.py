"""Files on any Hadoop file system, through Hadoop's own client.

Sensors, the web page, the driver and the executors' Python workers thus see the same files with the same
configuration, and none of them needs a Spark session for it.
"""

import errno
import io
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import jpype

from cmspop.storage.entry import Entry
from cmspop.storage.hadoop_errors import NameNodeError, as_os_error, ticket_cache
from cmspop.storage.jvm import hadoop_class

_PROPERTIES = {
    # Six tries of at most 10 s, with four pauses of 4 to 12 s, outlast a failover and end within two minutes.
    "dfs.client.failover.max.attempts": "5",
    "dfs.client.failover.sleep.base.millis": "4000",
    "dfs.client.failover.sleep.max.millis": "8000",
    "ipc.client.rpc-timeout.ms": "10000",
    "ipc.client.connect.timeout": "10000",
    "ipc.client.connect.max.retries.on.timeouts": "5",
    "ipc.client.connect.max.retries.on.sasl": "1",
    # Each login starts a thread that renews the ticket. They would pile up if the renewals succeeded.
    "hadoop.kerberos.kinit.command": "false",
    # Checksum side files would outlive the renames that publishing makes.
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
}
_BUFFER_BYTES = 1 << 20
_OUTAGE_SECONDS = 3  # For so long after no NameNode has answered, calls fail at once: clean-ups must not wait too.


@contextmanager
def _as_os_errors(path: str) -> Iterator[None]:
    try:
        yield
    except jpype.JException as thrown:
        raise as_os_error(thrown, path) from thrown


class _Reader(io.RawIOBase):
    def __init__(self, path: str, stream: Any, size: int) -> None:
        self._path, self._stream, self._size = path, stream, size
        self._buffer = jpype.JByte[max(1, min(size, _BUFFER_BYTES))]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, target: Any) -> int:
        wanted = min(len(target), len(self._buffer), self._size - self._position)
        if wanted <= 0:
            return 0
        with _as_os_errors(self._path):
            if self._stream.getPos() != self._position:
                self._stream.seek(self._position)
            self._stream.readFully(self._buffer, 0, wanted)
        with memoryview(self._buffer) as fetched:
            target[:wanted] = fetched.cast("B")[:wanted]
        self._position += wanted
        return wanted

    def close(self) -> None:
        if not self.closed:
            with _as_os_errors(self._path):
                self._stream.close()
        super().close()


class HadoopFiles:
    def __init__(self, properties: dict[str, str]) -> None:
        self._conf = hadoop_class("hdfs.HdfsConfiguration")()
        with _as_os_errors("Hadoop's configuration"):
            for key, value in (_PROPERTIES | properties).items():
                self._conf.set(key, value)
            hadoop_class("security.UserGroupInformation").setConfiguration(self._conf)
        self._connecting = threading.Lock()
        self._systems: dict[str, Any] = {}
        self._ticket_version = _ticket_version()
        self._outages: dict[str, tuple[float, str | None]] = {}  # When each ends, and its message.

    def default_file_system(self) -> str:
        return str(self._conf.get("fs.defaultFS"))

    def list_folder(self, path: str) -> list[Entry]:
        with self._locate(path) as (system, place):
            children = system.listStatus(place)
            if len(children) == 1 and children[0].getPath() == system.makeQualified(place):  # A file lists itself.
                raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
            return [
                Entry(
                    f"{path}/{child.getPath().getName()}",
                    int(child.getLen()),
                    int(child.getModificationTime()),
                    bool(child.isDirectory()),
                )
                for child in children
            ]

    def is_folder(self, path: str) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError), self._locate(path) as (system, place):
            return bool(system.getFileStatus(place).isDirectory())
        return False

    def is_open(self, path: str) -> bool:
        with self._locate(path) as (system, place):
            if isinstance(system, hadoop_class("fs.viewfs.ViewFileSystem")):
                place = system.resolvePath(place)
                mounted = {_cluster(child.getUri()): child for child in system.getChildFileSystems()}
                system = mounted.get(_cluster(place.toUri()))
            return isinstance(system, hadoop_class("hdfs.DistributedFileSystem")) and not system.isFileClosed(place)

    def open(self, path: str) -> BinaryIO:
        with self._locate(path) as (system, place):
            stream = system.open(place)
            # The stream's own length is right even if the file has been replaced since it was opened.
            on_hdfs = isinstance(stream, hadoop_class("hdfs.client.HdfsDataInputStream"))
            size = stream.getVisibleLength() if on_hdfs else system.getFileStatus(place).getLen()
            return io.BufferedReader(_Reader(path, stream, int(size)))

    def write(self, path: str, pieces: Iterable[bytes], private: bool) -> None:
        permission = hadoop_class("fs.permission.FsPermission")("600" if private else "666")
        with (
            self._locate(path) as (system, place),
            system.createFile(place).permission(permission).recursive().build() as stream,
        ):
            for content in pieces:
                for start in range(0, len(content), _BUFFER_BYTES):  # The JVM's heap is small.
                    stream.write(piece := content[start : start + _BUFFER_BYTES], 0, len(piece))

    def rename(self, source: str, target: str, overwrite: bool) -> None:
        # The plain `FileSystem.rename` would move a folder into an existing target, and so mix two outputs.
        modes = hadoop_class("fs.Options$Rename")
        with self._locate(target) as (system, place):
            mode = modes.OVERWRITE if overwrite else modes.NONE
            hadoop_class("fs.FileUtil").rename(system, hadoop_class("fs.Path")(source), place, mode)

    def remove(self, path: str) -> None:
        with self._locate(path) as (system, place):
            system.delete(place, True)

    @contextmanager
    def _locate(self, path: str) -> Iterator[tuple[Any, Any]]:
        """Hadoop's `FileSystem` and `Path`. What the block throws becomes an `OSError`."""
        with _as_os_errors(path):
            place = hadoop_class("fs.Path")(path)
        cluster = _cluster(place.toUri())
        ends, message = self._outages.get(cluster, (0, None))
        if time.monotonic() < ends:
            raise NameNodeError(errno.ETIMEDOUT, message, path)
        try:
            with _as_os_errors(path):
                yield self._file_system(place.toUri()), place
        except NameNodeError as error:
            self._outages[cluster] = (time.monotonic() + _OUTAGE_SECONDS, error.strerror)
            raise

    def _file_system(self, uri: Any) -> Any:
        with self._connecting:
            if (version := _ticket_version()) != self._ticket_version:
                hadoop_class("security.UserGroupInformation").loginUserFromSubject(None)
                self._systems.clear()  # Each keeps the login that it was made with.
                self._ticket_version = version
            if (cluster := _cluster(uri)) not in self._systems:
                self._conf.set(f"fs.{uri.getScheme()}.impl.disable.cache", "true")  # Hadoop's would keep old logins.
                self._systems[cluster] = hadoop_class("fs.FileSystem").get(uri, self._conf)
            return self._systems[cluster]


def _cluster(uri: Any) -> str:
    return f"{uri.getScheme()}://{uri.getAuthority() or ''}"


def _ticket_version() -> tuple[int, int] | None:
    """It changes with each `kinit` and `kdestroy`."""
    try:
        status = Path(ticket_cache()).stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
