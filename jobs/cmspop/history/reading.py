"""The files of one published day as frames, refused if they are damaged."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import polars as pl

from cmspop.daily.published import PublishedDay
from cmspop.daily.summary import SUMMARY
from cmspop.errors import DataError, parser_complaint
from cmspop.popularity.layout import COLUMNS, READS
from cmspop.storage import Entry

Columns = Mapping[str, type[pl.DataType]]
NULLS = ["", "null"]
_LARGEST_AMOUNT = 1e12


def is_being_written(day: PublishedDay) -> bool:
    return any(file.name == "_temporary" or file.name.endswith("._COPYING_") for file in day.files())


def part_files(day: PublishedDay, table: str | None = None) -> list[Entry]:
    """The parts that are not empty. Spark 1 gave them no extension."""
    for part in day.parts(table):
        # Reading an editor's backup would count its rows twice, and passing over a compressed part would lose them.
        if part.is_folder or not re.fullmatch(r"part-[\w-]+(\.csv)?", part.name):
            raise DataError(f"{part.path} is not a plain CSV part: unpack, rename or remove it")
    return [part for part in day.parts(table) if part.size]


def check_files(day: PublishedDay) -> None:
    if damage := day.damage():
        raise DataError(f"{damage}: run that day again")


def check_row_count(day: PublishedDay, found: int, table: str | None = None) -> None:
    """Only the day's summary can show that a whole part or its last lines are lost. CMSSpark's days have none."""
    if (summary := day.summary(table)) and summary.rows != found:
        counts = f"{SUMMARY} counts {summary.rows:,} rows, but its parts hold {found:,}"
        raise DataError(f"{day.folder(table)} is damaged: {counts}")


@contextmanager
def naming_damage(path: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{path} is damaged: {parser_complaint(error)}") from None


def has_file(day: PublishedDay, name: str) -> bool:
    return any(file.name == name for file in day.files())


def read_side_file(day: PublishedDay, name: str, columns: list[str] | None = None) -> pl.DataFrame:
    with naming_damage(path := f"{day.folder()}/{name}"):
        return pl.read_parquet(day.storage.read_bytes(path), columns=columns)


def read_csv(day: PublishedDay, columns: Columns, table: str | None = None, header: Sequence[str] = ()) -> pl.DataFrame:
    """Some columns of a table that has a header. `header` replaces the names in the files."""
    frames = [pl.DataFrame(schema=columns)]
    for part in part_files(day, table):
        content = day.storage.read_bytes(part.path)
        if not content.endswith(b"\n"):
            raise DataError(f"{part.path} is damaged: its last row breaks off")
        with naming_damage(part.path):
            cells = pl.scan_csv(content, infer_schema=False, null_values=NULLS, new_columns=list(header) or None)
            frames.append(cells.select(pl.col(name).cast(kind) for name, kind in columns.items()).collect())
        for name in columns.keys() & {"nacc", "sum_evts", "jobs", "traces"}:
            if not frames[-1][name].is_between(0, _LARGEST_AMOUNT).all():
                raise DataError(f"{part.path} is damaged: a row's {name} is negative or out of range")
    rows = pl.concat(frames)
    check_row_count(day, len(rows), table)
    return rows


def read_daily_table(day: PublishedDay, columns: Sequence[str] = COLUMNS) -> pl.DataFrame:
    """`nacc` is a number, and all else stays as it was written."""
    if foreign := day.foreign_file(day.pipeline.tables[0]):
        raise DataError(f"{day.folder()}/{foreign} is damaged: it does not begin with the daily table's header")
    # CMSSpark named the last three columns otherwise.
    return read_csv(day, {name: pl.Int64 if name == "nacc" else pl.String for name in columns}, header=COLUMNS)


def dataset_accesses(day: PublishedDay) -> pl.DataFrame:
    """stream, dataset, accesses, of a day of the daily table."""
    if day.summary():
        return read_side_file(day, READS, ["stream", "dataset", "accesses"])
    table = read_daily_table(day, ["dataset_name", "stream", "nacc"])
    # An EOS read has a row at each site that holds its block, so the busiest site is all that is certain.
    accesses = pl.when(pl.col("stream").first() == "eos").then(pl.max("nacc")).otherwise(pl.sum("nacc"))
    return table.group_by("stream", dataset="dataset_name").agg(accesses=accesses)
