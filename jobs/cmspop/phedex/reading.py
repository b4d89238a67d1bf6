"""Parsing and checking the CSV files of daily replica summaries.

Each distinct replica gets a number, so that a day shrinks to two arrays of integers. Polars does the parsing: DuckDB
is slower at it, and rounds a size such as a spreadsheet's `1.23E+12` instead of refusing it.
"""

import codecs
import mmap
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cmspop.errors import DataError
from cmspop.storage import Entry

NO_GROUP = -1

_COLUMNS = pl.Schema(
    {"date": pl.Int32, "site": pl.String, "dataset": pl.String, "size": pl.Int64, "rdate": pl.Int32, "gid": pl.Int32}
)
_KEY = ["site", "dataset", "rdate", "gid"]
_LAYOUT = "date,site,dataset,size,replica_date,groupid"
_BATCH_BYTES_PER_REPLICA = 2000
_MOST_BATCH_BYTES = 1_000_000_000
_LARGEST_DAY_BYTES = 2**62
_CPU_CACHE_BYTES = 2**19
_SMALL_PART_BYTES = 500_000

_Batch = list[tuple[date, str]]


class DayRows(NamedTuple):
    """A day's rows: each one's replica `id`, and its bytes. An id may occur several times."""

    ids: NDArray[np.int32]
    sizes: NDArray[np.int64]


class _FaultError(Exception):
    """What is wrong with some file of a batch."""


class Reader:
    """`replicas` has the columns id, site, dataset, rdate and gid, and grows as days are read."""

    def __init__(self, replicas: pl.DataFrame | None = None) -> None:
        none_yet = pl.DataFrame(schema=_COLUMNS).select(pl.row_index("id").cast(pl.Int32), *_KEY)
        self.replicas = none_yet if replicas is None else replicas

    def read_days(self, parts_of: Mapping[date, list[Entry]]) -> Iterator[tuple[date, DayRows]]:
        """A damaged file is a `DataError` that names it."""
        batch: _Batch = []
        batch_bytes = 0
        for day, parts in parts_of.items():
            batch += [(day, part.path) for part in parts]
            batch_bytes += sum(part.size for part in parts)
            # Every batch hashes the replicas anew, so batches grow with them. The first, all new, is a single day.
            if batch_bytes > min(_BATCH_BYTES_PER_REPLICA * len(self.replicas), _MOST_BATCH_BYTES):
                yield from self._read_or_blame(batch).items()
                batch, batch_bytes = [], 0
        if batch:
            yield from self._read_or_blame(batch).items()

    def _read_or_blame(self, batch: _Batch) -> dict[date, DayRows]:
        try:
            return self._read(batch)
        except _FaultError as fault:
            if middle := len(batch) // 2:
                self._read_or_blame(batch[:middle])
                self._read_or_blame(batch[middle:])
            raise DataError(f"{', '.join(path for _, path in batch)} is damaged: {fault}") from None

    def _read(self, batch: _Batch) -> dict[date, DayRows]:
        with ThreadPoolExecutor(1) as beside:
            counting = beside.submit(sum, (_count_commas(path) for _, path in batch))
            known, unseen = self._parse(batch)
            commas = counting.result()
        rows = pl.concat([known, self._number(unseen).select(known.columns)])
        # Polars fills a short line up with nulls, which would pass for a replica with no group.
        surplus = commas - (len(_COLUMNS) - 1) * len(rows)
        if surplus and surplus != self._commas_in_names().gather(rows["id"]).sum():
            raise _FaultError(f"a line does not have the six fields {_LAYOUT}")
        by_stamp = rows.partition_by("day", as_dict=True, maintain_order=False)
        return {day: _checked(day, by_stamp.get((_stamp(day),), rows.clear())) for day in dict(batch)}

    def _commas_in_names(self) -> pl.Series:
        return (self.replicas["site"] + self.replicas["dataset"]).str.count_matches(",")

    def _parse(self, batch: _Batch) -> list[pl.DataFrame]:
        """The rows of known replicas, with ids in place of names, and the other rows in full."""
        scans = [
            pl.scan_csv(
                _source([Path(path) for _, path in parts]),
                has_header=False,
                schema=_COLUMNS,
                null_values=["", "null"],
                missing_columns="insert",
                glob=False,
            ).with_columns(day=pl.lit(_stamp(day), pl.Int32))
            for day, parts in groupby(batch, key=lambda part: part[0])
        ]
        rows = pl.concat(scans).with_columns(pl.col("gid").fill_null(NO_GROUP))
        rows = rows.join(self.replicas.lazy(), on=_KEY, how="left", build_side="force_right").cache()
        is_known = pl.col("id").is_not_null()
        try:
            return pl.collect_all([rows.filter(is_known).drop(_KEY), rows.filter(~is_known)], engine="streaming")
        except pl.exceptions.PolarsError as error:
            cause = ascii(str(error).partition("\n\n")[0][:200])[1:-1]
            raise _FaultError(f"expected {_LAYOUT} with no header, but: {cause}") from None

    def _number(self, unseen: pl.DataFrame) -> pl.DataFrame:
        """Check and add these rows' replicas, and give the rows their ids. Blank lines are dropped."""
        unseen = unseen.drop("id").filter(pl.any_horizontal(pl.exclude("day", "gid").is_not_null()))
        # Days list their replicas in much the same order. Keeping it makes later joins a third faster.
        added = unseen.select(_KEY).unique(maintain_order=True)
        added = added.with_row_index("id", len(self.replicas)).cast({"id": pl.Int32})
        for name in ("site", "dataset"):
            if added[name].str.contains(r"\p{Cc}|^\s|\s$").fill_null(True).any():
                raise _FaultError(f"a row's {name} is missing, has spaces around it or holds a control character")
        for rdate in added["rdate"].unique():
            try:
                date.fromisoformat(str(rdate))
            except ValueError:
                raise _FaultError(f"a row's replica date is {rdate or 'missing'}, not YYYYMMDD") from None
        # Copied, or the names would keep alive every buffer that they were parsed into.
        self.replicas = pl.concat([self.replicas, added.with_columns(pl.col("site", "dataset") + "")])
        return unseen.join(added, on=_KEY, how="left")


def _stamp(day: date) -> int:
    return int(f"{day:%Y%m%d}")


def _source(paths: list[Path]) -> list[Path] | bytes:
    """CMSSpark cut a day into 200 small parts, which parse much faster when joined."""
    if sum(path.stat().st_size for path in paths) > len(paths) * _SMALL_PART_BYTES:
        return paths
    return b"".join(path.read_bytes().removeprefix(codecs.BOM_UTF8) for path in paths)


def _count_commas(path: str) -> int:
    with Path(path).open("rb") as file:
        content = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    # A file cut inside its last field would parse, with group 42 read as 4 or as none.
    if content[-1] != ord("\n"):
        raise _FaultError("it does not end with a line feed, so it is cut short or is not plain CSV")
    pieces = np.array_split(content, 1 + len(content) // _CPU_CACHE_BYTES)
    return sum(int(np.count_nonzero(piece == ord(","))) for piece in pieces)


def _checked(day: date, rows: pl.DataFrame) -> DayRows:
    if len(strays := rows["date"].filter(rows["date"].ne_missing(_stamp(day)))):
        raise _FaultError(f"it lies in the folder of {day}, but a row's date is {strays[0] or 'missing'}")
    sizes = rows["size"].fill_null(-1).to_numpy()
    if sizes.min(initial=0) < 0:
        raise _FaultError("a row's size is missing or negative")
    if sizes.sum(dtype=float) > _LARGEST_DAY_BYTES:
        raise _FaultError("the sizes add up to more than the limit of 4 EiB a day")
    return DayRows(rows["id"].to_numpy(), sizes)
