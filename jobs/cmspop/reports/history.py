"""Who read which dataset on which day, over months of daily outputs.

Each day is parsed once, into an array that is sorted by the 64-bit hash of the dataset's name. Asking about one
dataset then touches a few pages of each day. Two names with one hash could only make a dataset look read.
"""

import mmap
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from cmspop import progress
from cmspop.reports.cache import Cache
from cmspop.reports.daily_reads import TABLES, Table, is_ours
from cmspop.settings import Settings
from cmspop.storage import LOCAL

UNREAD = -1  # Not 0: a job that failed before its first event still wanted the dataset.
_THREADS = 3  # A day is too small to keep the cores busy, and part of its time is spent waiting for disks.
_DAYS_AT_ONCE = 30  # Each mapped index holds a file descriptor.

_Indexed = tuple[date, Table, bool, NDArray[np.int64]]


class DayReads(NamedTuple):
    day: date
    source: str
    by_cmsspark: bool
    read: NDArray[np.intp]  # Positions among the datasets that were asked about.
    amounts: NDArray[np.int64]


def reads_of(
    settings: Settings, datasets: pl.Series, days: Sequence[date], tables: Sequence[Table] = TABLES
) -> Iterator[DayReads]:
    """In the order of `days`. A day that is absent, or has no rows at all, yields nothing."""
    keys = _keys(datasets)
    order = np.argsort(keys)  # Sorted needles are found several times as fast.
    wanted = keys[order]
    for day, table, by_cmsspark, index in _indexes(settings, days, tables):
        places = np.searchsorted(index[0], wanted).clip(max=index.shape[1] - 1)
        found = np.flatnonzero(index[0][places] == wanted)
        for source, amounts in zip(table.sources, index[1:, places[found]], strict=True):
            seen = amounts != UNREAD
            yield DayReads(day, source, by_cmsspark, order[found[seen]], amounts[seen])


def _indexes(settings: Settings, days: Sequence[date], tables: Sequence[Table]) -> Iterator[_Indexed]:
    cache = Cache(settings)

    def of_day(day: date) -> list[_Indexed]:
        found = []
        for table in tables:
            folder = table.pipeline.folder(settings, day, table.subfolder)
            if listing := LOCAL.list_folder(folder):
                index = cache.get(f"{table.name}/{day}", listing, partial(_make_index, table, folder), _load_index)
                found += [(day, table, not is_ours(listing), index)] if index.size else []
        return found

    with ThreadPoolExecutor(_THREADS) as pool:
        for start in progress.track(range(0, len(days), _DAYS_AT_ONCE), "Looking up reads"):
            yield from chain.from_iterable(pool.map(of_day, days[start : start + _DAYS_AT_ONCE]))


def _keys(datasets: pl.Series) -> NDArray[np.int64]:
    return np.frombuffer(b"".join(map(xxh3_64_digest, datasets.cast(pl.Binary).to_list())), "<i8")


def _make_index(table: Table, folder: str) -> bytes:
    """The first row holds the keys, and each further row a source's amounts."""
    rows = table.parse(folder).drop_nulls("dataset")
    keys = _keys(rows["dataset"])
    index = np.array([keys, *(rows[source].fill_null(UNREAD).to_numpy() for source in table.sources)], np.int64)
    return np.array(index.shape, np.int64).tobytes() + index[:, np.argsort(keys)].tobytes()


def _load_index(path: Path) -> NDArray[np.int64]:
    # Not `np.load`, which takes longer over its header than all the rest of a look-up.
    with path.open("rb") as file:
        numbers = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.int64)
    return numbers[2:].reshape(numbers[:2])
