"""Bytes by replica: parsing and checking the CSV files of daily replica summaries."""

import codecs
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from cmspop.errors import DataError, parser_complaint
from cmspop.history.grid import Grid
from cmspop.history.months import Days, Measure
from cmspop.history.reading import check_row_count, part_files
from cmspop.phedex.pipeline import PHEDEX
from cmspop.storage import Entry, Storage, is_local, local_path

NO_GROUP = -1
PLACE = ["site", "dataset", "rdate"]
KEY = [*PLACE, "gid"]
IS_DISK = ~pl.col("site").str.contains(r"_(MSS|Buffer|Export|Tape)$")  # CMSSpark's days have tape too.

_COLUMNS: dict[str, type[pl.DataType]] = {
    "date": pl.Int32,
    "site": pl.String,
    "dataset": pl.String,
    "amount": pl.Int64,
    "rdate": pl.Int32,
    "gid": pl.Int32,
}
_LAYOUT = "date,site,dataset,size,replica_date,groupid"
_MOST_BATCH_BYTES = 1_000_000_000
_LARGEST_DAY_BYTES = 2**62
_CPU_CACHE_BYTES = 2**18
_SMALL_PART_BYTES = 500_000


class _Part(NamedTuple):
    day: date
    storage: Storage
    file: Entry


class _FaultError(Exception):
    """What is wrong with some file of a batch."""


def stamp(day: date) -> int:
    return int(f"{day:%Y%m%d}")


def from_stamp(stamps: pl.Expr) -> pl.Expr:
    return pl.date(stamps // 10_000, stamps // 100 % 100, stamps % 100)


def group_folds(replicas: pl.DataFrame) -> pl.DataFrame:
    """The keys whose group is the only one known at their place, and that also occur with no group."""
    groupless = replicas.filter(gid=NO_GROUP).select(PLACE)
    known = replicas.filter(pl.col("gid") != NO_GROUP).join(groupless, PLACE, how="semi").select(KEY)
    return known.filter(pl.len().over(PLACE) == 1)


def fold_groups(replicas: pl.DataFrame, folds: pl.DataFrame) -> pl.DataFrame:
    """PhEDEx drops a replica's group now and then. This gives it back."""
    joined = replicas.join(folds.rename({"gid": "known"}), PLACE, how="left")
    return joined.with_columns(gid=pl.coalesce("known", "gid")).drop("known")


def _fill(grid: Grid, days: Days) -> None:
    counts = dict.fromkeys(days, 0)
    for batch in _batches(grid, days):
        for day_stamp, rows in _read_or_blame(grid, batch).items():
            grid.put(day := date.fromisoformat(str(day_stamp)), rows)
            counts[day] = len(rows)
    for day, published in days.items():
        check_row_count(published, counts[day])


def _batches(grid: Grid, days: Days) -> Iterator[list[_Part]]:
    """Every batch hashes the known replicas anew, so batches are large. The first, all new, is a single day."""
    batch: list[_Part] = []
    for day, published in days.items():
        batch += [_Part(day, published.storage, file) for file in part_files(published)]
        if batch and (grid.keys.is_empty() or sum(part.file.size for part in batch) > _MOST_BATCH_BYTES):
            yield batch
            batch = []
    if batch:
        yield batch


def _read_or_blame(grid: Grid, batch: list[_Part]) -> dict[int, pl.DataFrame]:
    keys = grid.keys
    try:
        return _read(grid, batch)
    except _FaultError as fault:
        grid.keys = keys
        if middle := len(batch) // 2:
            _read_or_blame(grid, batch[:middle])
            _read_or_blame(grid, batch[middle:])
        raise DataError(f"{', '.join(part.file.path for part in batch)} is damaged: {fault}") from None


def _read(grid: Grid, batch: list[_Part]) -> dict[int, pl.DataFrame]:
    known = len(grid.keys)
    with ThreadPoolExecutor(1) as pool:
        counting = pool.submit(sum, map(_count_commas, batch))
        try:
            rows = grid.number(_scan(batch))
        except pl.exceptions.PolarsError as error:
            raise _FaultError(f"expected {_LAYOUT} with no header, but: {parser_complaint(error)}") from None
        commas = counting.result()
    _check_names(grid.keys[known:])
    # Polars fills a short line up with nulls, which would pass for a replica with no group.
    if surplus := commas - (len(_COLUMNS) - 1) * len(rows):
        in_names = (grid.keys["site"] + grid.keys["dataset"]).str.count_matches(",")
        if surplus != in_names.gather(rows["id"]).sum():
            raise _FaultError(f"a line does not have the six fields {_LAYOUT}")
    by_day = {day: own for (day,), own in rows.partition_by("day", as_dict=True, include_key=False).items()}
    for day, own in by_day.items():
        _check_rows(day, own)
    return by_day


def _scan(batch: list[_Part]) -> pl.LazyFrame:
    scans = [
        pl.scan_csv(
            _source(list(parts)),
            has_header=False,
            schema=_COLUMNS,
            null_values="null",
            missing_columns="insert",
            glob=False,
        ).with_columns(day=pl.lit(stamp(day), pl.Int32))
        for day, parts in groupby(batch, key=lambda part: part.day)
    ]
    is_not_blank = pl.any_horizontal(pl.col("date", "site", "dataset", "amount", "rdate").is_not_null())
    return pl.concat(scans).filter(is_not_blank).with_columns(pl.col("gid").fill_null(NO_GROUP))


def _source(parts: list[_Part]) -> list[str] | bytes:
    """CMSSpark cut a day into 200 small parts, which parse much faster when joined."""
    if is_local(parts[0].file.path) and sum(part.file.size for part in parts) > len(parts) * _SMALL_PART_BYTES:
        return [str(local_path(part.file.path)) for part in parts]
    return b"".join(part.storage.read_bytes(part.file.path).removeprefix(codecs.BOM_UTF8) for part in parts)


def _count_commas(part: _Part) -> int:
    commas, last = 0, b""
    with part.storage.open_file(part.file.path) as file:
        while block := file.read(_CPU_CACHE_BYTES):
            # Five times as fast as `bytes.count`, which would add a tenth to the first merge.
            commas, last = commas + int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(","))), block
    # A file cut inside its last field would parse, with group 42 read as 4 or as none.
    if not last.endswith(b"\n"):
        raise _FaultError("it does not end with a line feed, so it is cut short or is not plain CSV")
    return commas


def _check_names(replicas: pl.DataFrame) -> None:
    for name in ("site", "dataset"):
        if replicas[name].str.contains(r"\p{Cc}|^\s|\s$|^$").fill_null(True).any():
            raise _FaultError(f"a row's {name} is missing, has spaces around it or holds a control character")
    for rdate in replicas["rdate"].unique():
        try:
            date.fromisoformat(str(rdate))
        except ValueError:
            raise _FaultError(f"a row's replica date is {rdate or 'missing'}, not YYYYMMDD") from None


def _check_rows(day: int, rows: pl.DataFrame) -> None:
    if len(strays := rows["date"].filter(rows["date"].ne_missing(day))):
        folder = date.fromisoformat(str(day))
        raise _FaultError(f"it lies in the folder of {folder}, but a row's date is {strays[0] or 'missing'}")
    if rows["amount"].has_nulls() or (rows["amount"] < 0).any():
        raise _FaultError("a row's size is missing or negative")
    if float(rows["amount"].cast(pl.Float64).sum()) > _LARGEST_DAY_BYTES:
        raise _FaultError("the sizes add up to more than the limit of 4 EiB a day")


REPLICAS = Measure(name="replicas", pipeline=PHEDEX, keys={name: _COLUMNS[name] for name in KEY}, fill=_fill)
