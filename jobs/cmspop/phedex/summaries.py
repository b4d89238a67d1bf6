"""A set of daily replica summaries on local disk, read, checked and ready to be added up in any way."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl
from xxhash import xxh3_128_hexdigest

from cmspop import progress
from cmspop.errors import CmspopError
from cmspop.phedex.cache import DayCache
from cmspop.phedex.parts import check_row_count, local_day, part_files
from cmspop.phedex.reading import DayRows
from cmspop.storage import Entry
from cmspop.storage.locks import local_lock

CACHE_FOLDER = ".cache"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summaries:
    """`db` holds `replicas(id, site, dataset, rdate, gid)`, with ids from 0 to `replica_count - 1` and -1 for no group.

    That table may also hold replicas that none of these days has.
    """

    db: duckdb.DuckDBPyConnection
    replica_count: int
    days: list[date]
    missing: list[date]
    parsed: list[date]
    rows: Callable[[date], DayRows]


@contextmanager
def open_summaries(local_dir: Path, days: list[date]) -> Iterator[Summaries]:
    """The days found in `local_dir/YYYYMMDD`. Only those that have changed since they were last opened are parsed."""
    with ExitStack() as stack:
        if os.access(local_dir, os.W_OK):
            stack.enter_context(local_lock(local_dir))
            cache_folder = local_dir / CACHE_FOLDER
            cache_folder.mkdir(exist_ok=True)
        else:
            log.warning("%s is read-only, so every day is parsed anew", local_dir)
            cache_folder = Path(stack.enter_context(TemporaryDirectory(prefix="cmspop-")))
        cache = DayCache(cache_folder)

        folders = {day: str(local_day(local_dir, day)) for day in sorted(days)}
        parts_of = {day: parts for day, folder in folders.items() if (parts := part_files(folder))}
        fingerprints = {day: _fingerprint(parts) for day, parts in parts_of.items()}
        changed = {day: parts for day, parts in parts_of.items() if not cache.holds(day, fingerprints[day])}
        with progress.step(f"Reading {len(changed)} new or changed days") as report:
            for done, (day, rows) in enumerate(cache.reader.read_days(changed), start=1):
                cache.put(day, fingerprints[day], rows)
                report(done, len(changed))
        cache.save(keep=lambda day: local_day(local_dir, day).exists())
        counts = {day: cache.count_rows(day) if day in parts_of else 0 for day in folders}
        for day, folder in folders.items():
            check_row_count(folder, counts[day])

        db = stack.enter_context(_connect(cache_folder, cache.reader.replicas))
        present, missing = [day for day in folders if counts[day]], [day for day in folders if not counts[day]]
        try:
            yield Summaries(db, len(cache.reader.replicas), present, missing, list(changed), cache.get)
        except duckdb.IOException as error:
            raise CmspopError(str(error)) from None


def _connect(cache_folder: Path, replicas: pl.DataFrame) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"memory_limit": "2GB", "temp_directory": str(cache_folder / "spill")})
    db.execute("SET enable_progress_bar = false")
    db.register("replicas", replicas)
    return db


def _fingerprint(parts: list[Entry]) -> str:
    # Unlike the modification time, the change time cannot be set back, as `cp -p` and rsync do.
    stamps = [(part.name, part.size, part.modified_ms, Path(part.path).stat().st_ctime_ns) for part in parts]
    return xxh3_128_hexdigest(repr(stamps).encode())
