"""Files by path: a Hadoop URI such as `hdfs:///cms`, or a local path. Failures are `OSError`s that name the path."""

import re
import uuid
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, BinaryIO

from cmspop.storage.entry import Entry
from cmspop.storage.local import LocalFiles, local_path

if TYPE_CHECKING:
    from cmspop.storage.hadoop import HadoopFiles

__all__ = ["Entry", "local_path"]

_spark_conf: dict[str, str] = {}


def configure(spark_conf: Mapping[str, str]) -> None:
    """Apply the `spark.hadoop.*` entries of a Spark configuration on top of Hadoop's own files."""
    wanted = {key: value for key, value in spark_conf.items() if key.startswith("spark.hadoop.")}
    if wanted != _spark_conf:
        _spark_conf.clear()
        _spark_conf.update(wanted)
        _hadoop_files.cache_clear()


def configuration() -> dict[str, str]:
    """What another process must pass to `configure` to see the same files."""
    return dict(_spark_conf)


@cache
def _hadoop_files() -> "HadoopFiles":
    from cmspop.storage.hadoop import HadoopFiles

    return HadoopFiles(_spark_conf)


def is_local(path: str) -> bool:
    return path.startswith("file:") or not re.match(r"[a-zA-Z][\w+.-]*:/", path)


def _files(path: str) -> "LocalFiles | HadoopFiles":
    return LocalFiles() if is_local(path) else _hadoop_files()


def on_default_file_system(path: str) -> str:
    """What Hadoop takes an absolute path with no scheme to mean."""
    system = _hadoop_files().default_file_system()
    return path if is_local(system) else system.rstrip("/") + path


def list_folder(path: str) -> list[Entry]:
    """The folder's entries by name; none if it does not exist. An unreachable file system is an error."""
    try:
        return sorted(_files(path).list_folder(path), key=lambda entry: entry.path)
    except FileNotFoundError:
        return []


def open_file(path: str) -> BinaryIO:
    return _files(path).open(path)


def read_bytes(path: str) -> bytes:
    with open_file(path) as file:
        return file.read()


def write_bytes(path: str, content: bytes) -> None:
    """Create or replace a file, with its folders. Readers see the old content or the new, never a part."""
    draft = f"{path.rpartition('/')[0] or '.'}/.{uuid.uuid4().hex}.tmp"
    try:
        _files(path).write(draft, content)
        _files(path).rename(draft, path, overwrite=True)
    except OSError as error:
        remove(draft)
        raise OSError(error.errno, error.strerror, path) from None


def rename(source: str, target: str) -> None:
    """Raises `FileExistsError` if the target exists."""
    _files(source).rename(source, target, overwrite=False)


def remove(path: str) -> None:
    """Remove a file or a whole folder, if it exists."""
    _files(path).remove(path)
