"""The days for which a daily pipeline has output."""

from collections.abc import Iterator
from datetime import date

from cmspop.archive.folders import day_folders_in
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.summary import csv_parts
from cmspop.settings import Settings


def written_days(settings: Settings, pipeline: Pipeline) -> Iterator[date]:
    """Newest first, and listing no more than it must."""
    base = f"{pipeline.output(settings)}/{pipeline.tables[0]}".rstrip("/")
    return (day for day, folder in day_folders_in(base) if csv_parts(folder))
