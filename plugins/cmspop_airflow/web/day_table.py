"""What the page reads from a day's table: the most read datasets and the busiest sites, stream by stream."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from cmspop import storage
from cmspop.errors import DataError
from cmspop.popularity.layout import COLUMNS, READS

TOP = 10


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


def read_table(parts: Sequence[storage.Entry], columns: Sequence[str] = COLUMNS) -> pl.DataFrame:
    """`nacc` is a number, and all else stays as it was written."""
    return pl.concat(_read_part(part.path, columns) for part in parts)


def _read_part(path: str, columns: Sequence[str]) -> pl.DataFrame:
    content = storage.read_bytes(path)
    # CMSSpark named the last three columns otherwise.
    if not content.startswith(",".join(COLUMNS[:8]).encode()):
        raise DataError(f"{path} does not begin with the daily table's header")
    schema = {name: pl.Int64 if name == "nacc" else pl.String for name in COLUMNS}
    with naming_damage(path):
        return pl.scan_csv(io.BytesIO(content), schema=schema, has_header=False, skip_rows=1).select(columns).collect()


@lru_cache(maxsize=512)  # An entry holds its file's size and time, so a day that was run again is read again.
def tops_by_stream(parts: tuple[storage.Entry, ...], by_cmsspark: bool) -> dict[str, Tops]:
    table = read_table(parts, ["stream", "site_name", "dataset_name", "nacc"])
    reads = _reads_at_least(table) if by_cmsspark else _read_reads(parts[0].path.removesuffix(parts[0].name) + READS)
    sites = table.group_by("stream", "site_name").agg(accesses=pl.col("nacc").sum())
    return {
        stream: Tops(_top(reads, stream, "dataset"), _top(sites, stream, "site_name"), by_cmsspark and stream == "eos")
        for stream in sites["stream"].drop_nulls().unique().sort()
    }


def _read_reads(path: str) -> pl.DataFrame:
    with naming_damage(path):
        return pl.read_parquet(storage.read_bytes(path))


def _reads_at_least(table: pl.DataFrame) -> pl.DataFrame:
    """An EOS access stands in the row of each site that holds the file, so only the largest row is certain."""
    rows = table.group_by("stream", dataset="dataset_name").agg(total=pl.col("nacc").sum(), most=pl.col("nacc").max())
    return rows.with_columns(accesses=pl.when(stream="eos").then("most").otherwise("total"))


def _top(table: pl.DataFrame, stream: str, name: str) -> list[tuple[str, int]]:
    own = table.filter(stream=stream).select(pl.col(name).fill_null("UNKNOWN"), "accesses")
    return own.sort("accesses", name, descending=[True, False]).head(TOP).rows()
