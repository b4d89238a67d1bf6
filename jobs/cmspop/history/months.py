"""Published days, a calendar month to a cached grid. A day is parsed when it is first asked for, or has changed."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from itertools import groupby

import msgspec
import polars as pl
import xxhash

from cmspop import progress
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.errors import CmspopError, describe_error
from cmspop.history.cache import Cache
from cmspop.history.grid import Grid, column
from cmspop.history.reading import check_files, is_being_written
from cmspop.storage import is_local, local_path

Days = Mapping[date, PublishedDay]
Damage = dict[date, str]  # Why each of some days cannot be read.


@dataclass(frozen=True, kw_only=True)
class Measure:
    """One amount of a pipeline's days, such as bytes by replica. Rename it when its meaning changes."""

    name: str
    pipeline: Pipeline
    keys: Mapping[str, type[pl.DataType]]
    fill: Callable[[Grid, Days], None]  # Parses these days into the grid.
    tables: tuple[str | None, ...] = (None,)  # Those that `fill` reads.
    # Adds columns that spare readers the columns of these days.
    finish: Callable[[pl.DataFrame, list[date]], pl.DataFrame] = lambda frame, days: frame
    group_rows: int | None = None  # Small row groups suit a frame that `finish` sorts for look-ups.


@dataclass(frozen=True)
class Month:
    rows: pl.LazyFrame  # The keys, and `column(day)` for each of `days`. Some rows may be of other days only.
    days: list[date]  # Those that were asked for and have rows.
    sources: dict[date, list[str]]  # For each of them, the values of the key `source`, if there is one.
    parsed: list[date]
    is_whole: bool  # Whether the columns of `Measure.finish` are of just these days.

    @property
    def amounts(self) -> pl.Expr:
        return pl.col([column(day) for day in self.days])


class _Known(msgspec.Struct, array_like=True):
    fingerprint: str
    has_rows: bool = False
    sources: list[str] = []


def day_by_day(read: Callable[[PublishedDay], pl.DataFrame]) -> Callable[[Grid, Days], None]:
    """A `Measure.fill` from a function that gives one day's keys and `amount`."""

    def fill(grid: Grid, days: Days) -> None:
        for day, published in days.items():
            rows = read(published).select(*grid.keys.columns, pl.col("amount").cast(pl.Int64).fill_null(0))
            grid.put(day, grid.number(rows.drop_nulls().lazy()))

    return fill


def shelf_of(name: str, home: str) -> str:
    return f"{name}-{xxhash.xxh3_64_hexdigest(os.fsencode(home))}"


def read_months(
    cache: Cache, measure: Measure, home: str, days: Days, damage: Damage | None = None, are_copies: bool = False
) -> Iterator[Month]:
    """The months that have rows, oldest first. `home` is the folder of the days, which keeps outputs apart.

    A damaged day is an error, unless there is a `damage` to note it in. Copies need not have a day's side files.
    """
    shelf = shelf_of(measure.name, home)
    by_month = [list(each) for _, each in groupby(sorted(days), lambda day: (day.year, day.month))]
    reader = _MonthReader(cache, measure, shelf, days, damage, are_copies, pl.DataFrame(schema=measure.keys))
    for asked in progress.track(by_month, f"Reading the days in {home}"):
        month = reader.read(asked)
        if month.days:
            yield month


@dataclass
class _MonthReader:
    cache: Cache
    measure: Measure
    shelf: str
    days: Days
    damage: Damage | None
    are_copies: bool
    last_keys: pl.DataFrame  # A new month starts with them, since most keys stay and new ones cost more.

    def read(self, asked: list[date]) -> Month:
        name, now = f"{asked[0]:%Y-%m}", self._fingerprints(asked)
        entry = self.cache.load(self.shelf, name) if now else None
        rows, note = entry or (self.last_keys.clear().lazy(), "{}")
        cached = msgspec.json.decode(note, type=dict[date, _Known])
        known = {day: old for day, old in cached.items() if day not in asked or old.fingerprint == now.get(day)}
        parsed = []
        if (wanted := [day for day in now if day not in known]) or known != cached:
            grid = self._grid(rows, known)
            parsed = self._parse(grid, wanted)
            frame = grid.frame()
            self.last_keys = frame.select(*self.measure.keys)
            known |= {day: _describe(frame, day, now[day]) for day in parsed}
            if known != cached:
                frame, note = self.measure.finish(frame, sorted(grid.amounts)), msgspec.json.encode(known).decode()
                rows = self.cache.save(self.shelf, name, frame, note, self.measure.group_rows)
        stored = sorted(day for day, each in known.items() if each.has_rows)
        days = [day for day in stored if day in asked]
        return Month(rows, days, {day: known[day].sources for day in days}, parsed, days == stored)

    def _fingerprints(self, days: list[date]) -> dict[date, str]:
        """They are taken before a day is read, so a day that changes meanwhile is read again next time."""
        found = {}
        for day in days:
            with self._noting_damage(day):
                published = self.days[day]
                if published.files() and not is_being_written(published):
                    found[day] = fingerprint(published, self.measure.tables)
        return found

    def _grid(self, rows: pl.LazyFrame, known: dict[date, _Known]) -> Grid:
        kept = [day for day, each in known.items() if each.has_rows]
        if not kept:
            return Grid(self.last_keys, {})
        frame = rows.select(*self.measure.keys, *map(column, kept)).collect()
        return Grid(frame.select(*self.measure.keys), {day: frame[column(day)] for day in kept})

    def _parse(self, grid: Grid, days: list[date]) -> list[date]:
        if len(days) > 1:
            try:
                return self._fill(grid, days)  # Together they are parsed faster.
            except (CmspopError, OSError) as error:
                if self.damage is None or isinstance(error, ConnectionError):
                    raise
        parsed = []
        for day in days:
            with self._noting_damage(day):
                parsed += self._fill(grid, [day])
        return parsed

    def _fill(self, grid: Grid, days: list[date]) -> list[date]:
        for day in [] if self.are_copies else days:
            check_files(self.days[day])
        keys = grid.keys
        try:
            self.measure.fill(grid, {day: self.days[day] for day in days})
        except (CmspopError, OSError):
            grid.keys = keys  # Those of a damaged day must not pass for checked.
            for day in days:
                grid.amounts.pop(day, None)
            raise
        return days

    @contextmanager
    def _noting_damage(self, day: date) -> Iterator[None]:
        try:
            yield
        except (CmspopError, OSError) as error:
            if self.damage is None or isinstance(error, ConnectionError):
                raise
            self.damage[day] = describe_error(error)


def _describe(frame: pl.DataFrame, day: date, fingerprint: str) -> _Known:
    if column(day) not in frame.columns:
        return _Known(fingerprint)
    if "source" not in frame.columns:
        return _Known(fingerprint, True)
    return _Known(fingerprint, True, sorted(frame["source"].filter(frame[column(day)].is_not_null()).unique()))


def fingerprint(day: PublishedDay, tables: tuple[str | None, ...] = (None,)) -> str:
    files = [file for table in tables for file in day.files(table)]
    stamps: list[object] = [(file.name, file.size, file.modified_ms) for file in files]
    if is_local(day.folder()):
        # Unlike the modification time, the change time cannot be set back, as `cp -p` and rsync do.
        stamps += [_change_time(file.path) for file in files]
    return xxhash.xxh3_64_hexdigest(repr(stamps).encode())


def _change_time(path: str) -> int | None:
    try:
        return os.stat(path if path.startswith("/") else local_path(path)).st_ctime_ns  # noqa: PTH116 (For speed.)
    except FileNotFoundError:
        return None  # The day is being replaced.
