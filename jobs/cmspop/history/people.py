"""Who read what, as the keyed hashes that lie beside each day. Only counts of them may leave this module.

A month is cached as a table with a row for each site, dataset and stream, and in it the lists `users` and `days`.
A user's `days` has a bit for each day of the month, so one table serves any period. Smaller tables are made from it.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import groupby

import msgspec
import polars as pl

from cmspop.errors import DataError
from cmspop.history.months import fingerprint, shelf_of
from cmspop.history.store import History
from cmspop.history.usage import NAME_PARTS, Selection, with_name_parts, with_sites
from cmspop.popularity.layout import PEOPLE_PATTERN
from cmspop.popularity.pipeline import POPULARITY

_Keys = tuple[str, ...]
_ALL_KEYS = ("site", "dataset")
# Smallest first. Each is sorted by its keys, in this order. A dataset brings its tier and campaign along.
_TABLES = (("site",), ("tier",), ("tier", "site"), ("campaign", "tier"), ("dataset",), _ALL_KEYS)
_NO_ROWS = pl.LazyFrame(
    schema=dict.fromkeys([*_ALL_KEYS, *NAME_PARTS, "stream"], pl.String)
    | {"users": pl.List(pl.Int64), "days": pl.List(pl.UInt32)}
)
_GROUP_ROWS = 5000  # A filter on a table's first key then reads little of it.
_DAYS_AT_ONCE = 8


@dataclass(frozen=True)
class HashFile:
    path: str
    key_id: str


def hash_file(history: History, day: date) -> HashFile | None:
    with suppress(PermissionError):  # Reading the day's accesses reports it.
        for file in history.day(POPULARITY, day).files():
            if match := PEOPLE_PATTERN.fullmatch(file.name):
                return HashFile(file.path, match["key_id"])
    return None


def count_people(
    history: History, periods: Mapping[str, Sequence[date]], selection: Selection, names: Sequence[str] | None
) -> pl.DataFrame:
    """The grouping's column, `stream`, `period` and `users`, for the groups in `names` or for all.

    Days without hashes are passed over, and the others must share one key. Raises `PermissionError` for anybody but
    the files' owner, and `DataError` if one is damaged.
    """
    keys = next(keys for keys in _TABLES if selection.columns <= {*keys, *(NAME_PARTS if "dataset" in keys else ())})
    group = [selection.by, "stream"]
    conditions = [*selection.conditions, pl.col(selection.by).is_not_null()]  # EOS has no site.
    conditions += [] if names is None else [pl.col(selection.by).is_in(names)]
    all_days = sorted({day for days in periods.values() for day in days})
    tables = {month: month.table(keys).filter(conditions) for month in _months(history, all_days)}

    def count(period: str, days: Sequence[date]) -> pl.LazyFrame:
        rows = [
            _one_by_one(table, group).filter(pl.col("days") & bits != 0)
            for month, table in tables.items()
            if (bits := _bits([day for day in days if day in month.days]))
        ]
        people = pl.concat(rows or [_one_by_one(_NO_ROWS, group)]).select(*group, "users").unique()
        counts = people.group_by(group).agg(users=pl.len().cast(pl.Int64))
        return counts.with_columns(pl.col(group).cast(pl.String), period=pl.lit(period))

    return pl.concat(count(period, days) for period, days in periods.items()).collect()


def warm_people(history: History, days: Sequence[date]) -> Iterator[str]:
    """Yields why a month could not be cached."""
    for month in _months(history, days):
        try:
            for keys in _TABLES:
                month.table(keys)
        except (DataError, PermissionError) as error:
            yield str(error)


def _months(history: History, days: Sequence[date]) -> Iterator["_Month"]:
    for _, of_month in groupby(days, lambda day: (day.year, day.month)):
        if hashed := {day: file for day in of_month if (file := hash_file(history, day))}:
            yield _Month(history, hashed)


def _bits(days: Sequence[date]) -> int:
    return sum(1 << (day.day - 1) for day in days)


@dataclass(frozen=True, eq=False)
class _Month:
    history: History
    days: Mapping[date, HashFile]  # Those that were asked for. A cached table may hold others too.

    def table(self, keys: _Keys) -> pl.LazyFrame:
        rows, held = self._load(keys)
        if self._fingerprints.items() <= held.items():
            return rows
        rows, held = self._whole
        return rows if keys == _ALL_KEYS else self._save(keys, _merged([_one_by_one(rows, [*keys, "stream"])]), held)

    @cached_property
    def _fingerprints(self) -> dict[date, str]:
        return {day: fingerprint(self.history.day(POPULARITY, day)) for day in self.days}

    @cached_property
    def _whole(self) -> tuple[pl.LazyFrame, dict[date, str]]:
        rows, held = self._load(_ALL_KEYS)
        if not (new := [day for day, now in self._fingerprints.items() if held.get(day) != now]):
            return rows, held
        unchanged = _bits([day for day in held if day not in new])
        kept = _one_by_one(rows, [*_ALL_KEYS, "stream"]).with_columns(pl.col("days") & unchanged)
        merged = kept.filter(pl.col("days") != 0)
        for start in range(0, len(new), _DAYS_AT_ONCE):
            merged = _merged([merged, *map(self._read, new[start : start + _DAYS_AT_ONCE])])
        held |= self._fingerprints
        return self._save(_ALL_KEYS, merged, held), held

    def _read(self, day: date) -> pl.LazyFrame:
        try:
            rows = with_sites(pl.read_parquet(self.history.settings.storage.read_bytes(path := self.days[day].path)))
            users = rows.select(pl.col(*_ALL_KEYS, "stream").cast(pl.Categorical), "users").explode("users")
            return users.drop_nulls("users").with_columns(days=pl.lit(_bits([day]), pl.UInt32)).lazy()
        except (FileNotFoundError, pl.exceptions.PolarsError):  # Polars' own message could quote a hash.
            raise DataError(f"{path} is damaged: run that day again") from None

    def _load(self, keys: _Keys) -> tuple[pl.LazyFrame, dict[date, str]]:
        """The rows, and the fingerprint of each day that they hold."""
        rows, note = self.history.cache.load(*self._entry(keys)) or (_NO_ROWS, "{}")
        return rows, msgspec.json.decode(note, type=dict[date, str])

    def _save(self, keys: _Keys, people: pl.LazyFrame, held: dict[date, str]) -> pl.LazyFrame:
        rows = people.group_by(*keys, "stream").agg("users", "days").cast({pl.Categorical: pl.String}).collect()
        rows = (with_name_parts(rows) if "dataset" in keys else rows).sort(*keys, "stream")
        note = msgspec.json.encode(held).decode()
        return self.history.cache.save(*self._entry(keys), rows, note, _GROUP_ROWS, private=True)

    def _entry(self, keys: _Keys) -> tuple[str, str]:
        shelf = shelf_of(f"people_by_{'_'.join(keys)}", POPULARITY.output(self.history.settings))
        return shelf, f"{min(self.days):%Y-%m}"


def _one_by_one(rows: pl.LazyFrame, group: Sequence[str]) -> pl.LazyFrame:
    """A row for each user. Names become numbers first, which makes all that follows several times as fast."""
    return rows.select(pl.col(group).cast(pl.Categorical), "users", "days").explode("users", "days")


def _merged(people: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    return pl.concat(people).group_by(pl.exclude("days")).agg(pl.col("days").bitwise_or()).collect().lazy()
