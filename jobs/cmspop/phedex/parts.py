"""Where the days of replica summaries lie on local disk, and which files of a day's folder hold its rows."""

import re
from datetime import date
from pathlib import Path

from cmspop.archive.folders import list_input
from cmspop.daily.summary import SUMMARY
from cmspop.errors import DataError, NotReadyError
from cmspop.storage import LOCAL, Entry, records


class _RowCount(records.Record, kw_only=True):
    format_version: int = 2
    rows: int | None = None


def local_day(local_dir: Path, day: date) -> Path:
    return local_dir / f"{day:%Y%m%d}"


def part_files(folder: str) -> list[Entry]:
    """The parts that hold rows; none if the day is absent, empty or being written. Spark 1 gave them no extension."""
    try:
        parts = list_input(LOCAL, folder).files
    except NotReadyError:
        return []
    for part in parts:
        # Reading an editor's backup would count its rows twice, and passing over a compressed part would lose them.
        if not re.fullmatch(r"part-[\w-]+(\.csv)?", part.name):
            raise DataError(f"{part.path} is not a plain CSV part: unpack, rename or remove it")
    return [part for part in parts if part.size]


def check_row_count(folder: str, found: int) -> None:
    """Only the day's summary can show that a whole part or its last lines are lost. CMSSpark's days have none."""
    summary = records.load(LOCAL, f"{folder}/{SUMMARY}", _RowCount)
    if summary and summary.rows not in (None, found):
        raise DataError(f"{folder} is damaged: {SUMMARY} counts {summary.rows:,} rows, but its parts hold {found:,}")
