"""A running Spark application, and what its jobs share."""

import math
import re
import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from pyspark import SparkContext

from cmspop.archive.folders import Inputs
from cmspop.archive.formats import is_plain
from cmspop.archive.incomplete_dumps import in_main_output
from cmspop.settings import Settings
from cmspop.storage import Storage

T = TypeVar("T")
# Of input as text, of which up to a fifth survives parsing. A task holds one bucket in memory.
BUCKET_BYTES = 320 << 20
DAYS_AT_ONCE = 2  # One day's parsing fills the cores that the other's last steps leave idle.
_SMALLEST_BUCKET_BYTES = 1 << 20
_COMPRESSION = 5  # Only a first guess: a task cuts a bucket that turns out too large into slices.
_FILES_PER_SUM, _FEWEST_BUCKETS_OF_SUMS = 4, 8


@dataclass(frozen=True)
class Spark:
    context: SparkContext
    storage: Storage
    buckets: int
    parsed_dumps_folder: str
    parsed_dumps_kept: int
    _shared: dict[str, dict[Hashable, Any]] = field(default_factory=dict)
    _sharing: "threading.RLock" = field(default_factory=threading.RLock)

    @classmethod
    def sized_for(cls, context: SparkContext, settings: Settings, days: Iterable[Inputs]) -> "Spark":
        size, cores = max(map(_text_bytes, days), default=0), context.defaultParallelism
        whole_waves = math.ceil(size / BUCKET_BYTES / cores) * cores
        buckets, chosen = max(1, min(whole_waves, size // _SMALLEST_BUCKET_BYTES)), settings.parsed_dumps_dir
        folder = settings.locate(chosen) if chosen else in_main_output(settings, "_parsed_dumps")
        return cls(context, settings.storage, buckets, folder, settings.parsed_dumps_kept)

    @property
    def buckets_of_sums(self) -> int:
        """For rows of blocks or datasets, which are far fewer than those of files. A task costs time even if empty."""
        return min(self.buckets, max(_FEWEST_BUCKETS_OF_SUMS, self.buckets // _FILES_PER_SUM))

    @cached_property
    def attempts(self) -> int:
        """How often Spark tries a task. A `local` master states that itself, as in `local[2,3]`."""
        if local := re.fullmatch(r"local(?:\[[^,]+(?:,\s*(\d+))?\])?", str(self.context.master)):
            return int(local[1] or 1)
        return int(self.context.getConf().get("spark.task.maxFailures", "4"))

    def shared(self, name: str, source: Hashable, make: Callable[[], T]) -> T:
        """The table of this name and source, made once: a range of days reads each dump once."""
        with self._sharing:
            tables: dict[Hashable, T] = self._shared.setdefault(name, {})
            tables[source] = tables.pop(source) if source in tables else make()
            if len(tables) > DAYS_AT_ONCE:
                del tables[next(iter(tables))]  # Spark then frees its shuffle files.
            return tables[source]


def _text_bytes(inputs: Inputs) -> int:
    files = (file for source in inputs.values() for file in source.files)
    return sum(file.size * (1 if is_plain(file.path) else _COMPRESSION) for file in files)
