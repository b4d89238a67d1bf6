"""Files on any Hadoop file system, through Hadoop's own client in an embedded JVM.

This is how libhdfs works too. Sensors, the web page, the driver and the executors' Python workers thus
see the same files with the same configuration, and none of them needs a Spark session for it.
"""

import errno
import io
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import jpype
import jpype.config

from cmspop.storage.entry import Entry
from cmspop.storage.installation import spark_conf_dir, spark_defaults, spark_home

_JVM_OPTIONS = (
    "-Xrs",  # Signals belong to the Python process.
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Dorg.apache.logging.log4j.level=OFF",  # Failures arrive as exceptions.
)
_BUFFER_BYTES = 1 << 20
_starting = threading.Lock()


def _start_jvm() -> None:
    jars = spark_home() / "jars"
    # A YARN container names Hadoop's jars and configuration in CLASSPATH.
    variables = ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "CLASSPATH", "SPARK_DIST_CLASSPATH")
    inherited = [part for name in variables for part in os.environ.get(name, "").split(os.pathsep) if part]
    # Hadoop's jars come first so that the other 250 are seldom opened.
    classpath = [str(spark_conf_dir()), *inherited, *map(str, jars.glob("hadoop-client-*")), f"{jars}/*"]
    jpype.config.destroy_jvm = False  # Hadoop's threads would hold up the exit.
    jpype.startJVM(*_JVM_OPTIONS, classpath=classpath, convertStrings=True, interrupt=False)


def _hadoop(name: str) -> Any:
    return jpype.JClass(f"org.apache.hadoop.{name}")


@contextmanager
def _as_os_errors(path: str) -> Iterator[None]:
    try:
        yield
    except jpype.JClass("java.io.FileNotFoundException") as error:
        if "Permission denied" in str(error):  # How Hadoop reports an unreadable file on a mounted disk.
            raise PermissionError(errno.EACCES, "Permission denied", path) from None
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", path) from None
    except (_hadoop("security.AccessControlException"), jpype.JClass("java.nio.file.AccessDeniedException")):
        raise PermissionError(errno.EACCES, "Permission denied", path) from None
    except _hadoop("fs.FileAlreadyExistsException"):
        raise FileExistsError(errno.EEXIST, "File exists", path) from None
    except jpype.JException as error:
        raise OSError(errno.EIO, str(error).partition("\n")[0], path) from None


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
            self._stream.close()
        super().close()


class HadoopFiles:
    def __init__(self, spark_conf: Mapping[str, str]) -> None:
        with _starting:
            if not jpype.isJVMStarted():
                _start_jvm()
        self._conf = _hadoop("conf.Configuration")()
        self._conf.addResource("hdfs-site.xml")
        for key, value in {**spark_defaults(), **spark_conf}.items():
            if key.startswith("spark.hadoop."):
                self._conf.set(key.removeprefix("spark.hadoop."), value)
        # Checksum side files would outlive the renames that publishing makes.
        self._conf.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem")
        self._systems: dict[tuple[str, str], Any] = {}

    def default_file_system(self) -> str:
        return str(self._conf.get("fs.defaultFS"))

    def _locate(self, path: str) -> tuple[Any, Any]:
        place = _hadoop("fs.Path")(path)
        uri = place.toUri()
        key = (uri.getScheme(), uri.getAuthority())
        if key not in self._systems:
            self._systems[key] = _hadoop("fs.FileSystem").newInstance(uri, self._conf)
        return self._systems[key], place

    def list_folder(self, path: str) -> list[Entry]:
        with _as_os_errors(path):
            system, place = self._locate(path)
            return [
                Entry(
                    f"{path}/{child.getPath().getName()}",
                    int(child.getLen()),
                    int(child.getModificationTime()),
                    bool(child.isDirectory()),
                )
                for child in system.listStatus(place)
            ]

    def open(self, path: str) -> BinaryIO:
        with _as_os_errors(path):
            system, place = self._locate(path)
            size = int(system.getFileStatus(place).getLen())
            return io.BufferedReader(_Reader(path, system.open(place), size))

    def write(self, path: str, content: bytes, private: bool) -> None:
        with _as_os_errors(path):
            system, place = self._locate(path)
            permission = _hadoop("fs.permission.FsPermission")("600" if private else "666")
            with system.createFile(place).permission(permission).recursive().build() as stream:
                for start in range(0, len(content), _BUFFER_BYTES):  # The JVM's heap is small.
                    stream.write(piece := content[start : start + _BUFFER_BYTES], 0, len(piece))

    def rename(self, source: str, target: str, overwrite: bool) -> None:
        # The plain `FileSystem.rename` would move a folder into an existing target, and so mix two outputs.
        modes = _hadoop("fs.Options$Rename")
        with _as_os_errors(target):
            system, place = self._locate(source)
            mode = modes.OVERWRITE if overwrite else modes.NONE
            _hadoop("fs.FileUtil").rename(system, place, self._locate(target)[1], mode)

    def remove(self, path: str) -> None:
        with _as_os_errors(path):
            system, place = self._locate(path)
            system.delete(place, True)
