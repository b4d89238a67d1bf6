"""The days for which a daily pipeline has output."""

import re
from collections.abc import Iterator
from datetime import date

from cmspop import storage
from cmspop.days import parse_day
from cmspop.pipelines import Pipeline
from cmspop.settings import Settings
from cmspop.summary import csv_parts


def written_days(settings: Settings, pipeline: Pipeline) -> Iterator[date]:
    """Newest first, and listing no more than it must."""
    for year in _numbered(f"{pipeline.output(settings)}/{pipeline.tables[0]}".rstrip("/"), digits=4):
        for month in _numbered(year.path, digits=2):
            for day in _numbered(month.path, digits=2):
                if csv_parts(day.path):
                    yield parse_day(year.name + month.name + day.name)


def _numbered(folder: str, digits: int) -> list[storage.Entry]:
    entries = reversed(storage.list_folder(folder))
    return [entry for entry in entries if entry.is_folder and re.fullmatch(r"\d" * digits, entry.name)]
