"""Writing a report's files."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from cmspop.reports.layout import Report, S
from cmspop.reports.spreadsheets import without_formulas
from cmspop.settings import Settings
from cmspop.storage import LOCAL, records
from cmspop.storage.publishing import publish


def as_csv(table: pl.DataFrame) -> bytes:
    return without_formulas(table).write_csv().encode()


def save_in(folder: str, report: Report[S], summary: S, files: Mapping[str, bytes]) -> None:
    """File by file, since a folder that a user names may hold other things."""
    for outdated in set(report.files) - set(files):
        LOCAL.remove(f"{folder}/{outdated}")
    for name, content in files.items():
        LOCAL.write_bytes(f"{folder}/{name}", content)
    records.save(LOCAL, f"{folder}/{report.summary_file}", summary)


def publish_report(settings: Settings, day: date, report: Report[S], summary: S, files: Mapping[str, bytes]) -> None:
    with publish(LOCAL, report.folder(settings, day)) as draft:
        save_in(draft, report, summary, files)
