"""What the page reads from a day's table: the most read datasets and the busiest sites, stream by stream."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from cmspop.errors import DataError
from cmspop.popularity.layout import COLUMNS
from cmspop.reports.daily_reads import Columns, dataset_accesses, read_parts
from cmspop.storage import Entry

TOP = 10
_SCHEMA: Columns = {name: pl.Int64 if name == "nacc" else pl.String for name in COLUMNS}


@dataclass(frozen=True)
class Tops:
    datasets: list[tuple[str, int]]
    sites: list[tuple[str, int]]
    datasets_are_least: bool  # The true counts may be higher.


@contextmanager
def naming_damage(path: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{path} is damaged: {str(error).splitlines()[0]}") from None


def read_table(folder: str, columns: Sequence[str] = COLUMNS) -> pl.DataFrame:
    """`nacc` is a number, and all else stays as it was written."""

    def parse(path: str, content: bytes) -> pl.DataFrame:
        # CMSSpark named the last three columns otherwise.
        if not content.startswith(",".join(COLUMNS[:8]).encode()):
            raise DataError(f"{path} does not begin with the daily table's header")
        return pl.scan_csv(io.BytesIO(content), schema=_SCHEMA, has_header=False, skip_rows=1).select(columns).collect()

    return read_parts(folder, {name: _SCHEMA[name] for name in columns}, parse)


@lru_cache(maxsize=512)  # An entry holds its file's size and time, so a day that was run again is read again.
def tops_by_stream(parts: tuple[Entry, ...], by_cmsspark: bool) -> dict[str, Tops]:
    folder = parts[0].path.rpartition("/")[0]
    table, reads = read_table(folder, ["stream", "site_name", "nacc"]), dataset_accesses(folder)
    sites = table.group_by("stream", "site_name").agg(accesses=pl.col("nacc").sum())
    return {
        stream: Tops(_top(reads, stream, "dataset"), _top(sites, stream, "site_name"), by_cmsspark and stream == "eos")
        for stream in sites["stream"].drop_nulls().unique().sort()
    }


def _top(table: pl.DataFrame, stream: str, name: str) -> list[tuple[str, int]]:
    own = table.filter(stream=stream).select(pl.col(name).fill_null("UNKNOWN"), "accesses")
    return own.sort("accesses", name, descending=[True, False]).head(TOP).rows()
