"""Writing a report's files."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from cmspop.reports.layout import Report, S, digest
from cmspop.reports.spreadsheets import without_formulas
from cmspop.settings import Settings
from cmspop.storage import Storage, records
from cmspop.storage.publishing import publish


def as_csv(table: pl.DataFrame) -> bytes:
    return without_formulas(table).write_csv().encode()


def save_in(storage: Storage, folder: str, report: Report[S], summary: S, files: Mapping[str, bytes]) -> None:
    """File by file, since a folder that a user names may hold other things."""
    for outdated in set(report.files) - set(files):
        storage.remove(f"{folder}/{outdated}")
    for name, content in files.items():
        storage.write_bytes(f"{folder}/{name}", content)
    summary.digests = {name: digest(content) for name, content in files.items()}
    records.save(storage, f"{folder}/{report.summary_file}", summary)


def publish_report(settings: Settings, day: date, report: Report[S], summary: S, files: Mapping[str, bytes]) -> None:
    with publish(settings.storage, report.folder(settings, day)) as draft:
        save_in(settings.storage, draft, report, summary, files)
