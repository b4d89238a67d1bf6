"""A running Spark application, and what its jobs share."""

import math
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pyspark import SparkContext

from cmspop.archive.folders import Inputs
from cmspop.errors import CmspopError, describe_error
from cmspop.storage import Storage

T = TypeVar("T")
# Of input as text, of which about a tenth survives parsing. A task holds one bucket in memory.
BUCKET_BYTES = 1 << 30
DAYS_AT_ONCE = 2  # One day's parsing fills the cores that the other's last steps leave idle.
_SMALLEST_BUCKET_BYTES = 1 << 20
_COMPRESSION = 5


@dataclass(frozen=True)
class Spark:
    context: SparkContext
    storage: Storage
    buckets: int
    _shared: dict[str, dict[Hashable, Any]] = field(default_factory=dict)
    _sharing: "threading.RLock" = field(default_factory=threading.RLock)

    @classmethod
    def sized_for(cls, context: SparkContext, storage: Storage, days: Iterable[Inputs]) -> "Spark":
        size, cores = max(map(_text_bytes, days), default=0), context.defaultParallelism
        whole_waves = math.ceil(size / BUCKET_BYTES / cores) * cores
        return cls(context, storage, max(1, min(whole_waves, size // _SMALLEST_BUCKET_BYTES)))

    def shared(self, name: str, source: Hashable, make: Callable[[], T]) -> T:
        """The table of this name and source, made once: a range of days reads each dump once."""
        with self._sharing:
            tables: dict[Hashable, T] = self._shared.setdefault(name, {})
            tables[source] = tables.pop(source) if source in tables else make()
            if len(tables) > DAYS_AT_ONCE:
                del tables[next(iter(tables))]  # Spark then frees its shuffle files.
            return tables[source]


@contextmanager
def naming_files() -> Iterator[None]:
    """For a task to enter, so that it reports a file that it cannot read or write as the driver would."""
    try:
        yield
    except OSError as error:
        raise CmspopError(describe_error(error)) from None


def _text_bytes(inputs: Inputs) -> int:
    files = (file for source in inputs.values() for file in source.files)
    return sum(file.size * (_COMPRESSION if file.path.endswith((".gz", ".avro")) else 1) for file in files)
