"""One day's reads by dataset, from the daily outputs: ours, which are checked against their summary, or CMSSpark's."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.summary import SUMMARY
from cmspop.errors import DataError
from cmspop.phedex.parts import check_row_count, part_files
from cmspop.popularity.layout import READS
from cmspop.popularity.pipeline import POPULARITY
from cmspop.sources.streams import ACCESS_STREAMS
from cmspop.storage import LOCAL, Entry

Columns = dict[str, type[pl.DataType]]
PER_EVENT = 1000  # KEvents have six decimals. Whole thousandths of an event add up exactly.


@dataclass(frozen=True)
class Table:
    """`parse` gives a row for each dataset: `dataset`, and a column for each source, null where it saw no read."""

    name: str
    pipeline: Pipeline
    subfolder: str | None
    sources: tuple[str, ...]
    parse: Callable[[str], pl.DataFrame]


def is_ours(listing: list[Entry]) -> bool:
    return any(entry.name == SUMMARY for entry in listing)


def read_side_table(folder: str, name: str) -> pl.DataFrame:
    path = f"{folder}/{name}"
    try:
        return pl.read_parquet(LOCAL.read_bytes(path))
    except (FileNotFoundError, pl.exceptions.PolarsError):
        raise DataError(f"{path} is missing or damaged: run that day again") from None


def read_parts(folder: str, columns: Columns, parse: Callable[[str, bytes], pl.DataFrame]) -> pl.DataFrame:
    """A day's CSV table, unless it is cut short or impossible. `parse` takes a part's path and content."""
    tables = [pl.DataFrame(schema=columns)]
    for part in part_files(folder):
        content = LOCAL.read_bytes(part.path)
        if not content.endswith(b"\n"):
            raise DataError(f"{part.path} is damaged: its last row breaks off")
        try:
            table = parse(part.path, content)
        except pl.exceptions.PolarsError as error:
            cause = ascii(str(error).partition("\n")[0][:100])[1:-1]
            raise DataError(f"{part.path} is damaged, or lacks a header with {', '.join(columns)}: {cause}") from None
        for amounts in (table[name] for name, kind in columns.items() if kind.is_numeric()):
            if not amounts.is_between(0, 1e12).all():
                raise DataError(f"{part.path} is damaged: a row's {amounts.name} is negative or out of range")
        tables.append(table.select(*columns))
    rows = pl.concat(tables)
    check_row_count(folder, len(rows))
    return rows


def _read_csv(folder: str, columns: Columns) -> pl.DataFrame:
    def parse(path: str, content: bytes) -> pl.DataFrame:
        return pl.read_csv(
            content, columns=list(columns), schema_overrides=columns, infer_schema=False, null_values=["", "null"]
        )

    return read_parts(folder, columns, parse)


def dataset_accesses(folder: str) -> pl.DataFrame:
    """stream, dataset, accesses, of a day of the daily table."""
    if is_ours(LOCAL.list_folder(folder)):
        return read_side_table(folder, READS)
    table = _read_csv(folder, {"dataset_name": pl.String, "stream": pl.String, "nacc": pl.Int64})
    # An EOS read has a row at each site that holds its block, so the busiest site is all that is certain.
    accesses = pl.when(pl.col("stream").first() == "eos").then(pl.max("nacc")).otherwise(pl.sum("nacc"))
    return table.group_by("stream", dataset="dataset_name").agg(accesses=accesses)


def _accesses(folder: str) -> pl.DataFrame:
    by_stream = {name: pl.when(pl.col("stream") == name).then("accesses") for name in ACCESS_STREAMS}
    return dataset_accesses(folder).select("dataset", **by_stream).group_by("dataset").max()


def _events(folder: str) -> pl.DataFrame:
    rows = _read_csv(folder, {"dataset": pl.String, "sum_evts": pl.Float64})
    exact = (pl.col("sum_evts") * 1000 * PER_EVENT).round().cast(pl.Int64)
    return rows.select("dataset", condor=exact).group_by("dataset").sum()


def _pileup_jobs(folder: str) -> pl.DataFrame:
    return _read_csv(folder, {"dataset": pl.String, "jobs": pl.Int64}).group_by("dataset").agg(pileup=pl.sum("jobs"))


ACCESSES = Table("accesses", POPULARITY, None, tuple(ACCESS_STREAMS), _accesses)
EVENTS = Table("events", DBS_CONDOR, "dataset", ("condor",), _events)
PILEUP = Table("pileup", DBS_CONDOR, "pileup", ("pileup",), _pileup_jobs)
TABLES = (ACCESSES, EVENTS, PILEUP)
