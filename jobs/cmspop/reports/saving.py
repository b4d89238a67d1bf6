"""Writing a report's files."""

from collections.abc import Mapping
from datetime import date

import polars as pl

from cmspop import storage, stored
from cmspop.publishing import publish
from cmspop.reports.layout import Report, S
from cmspop.settings import Settings


def as_csv(table: pl.DataFrame) -> bytes:
    """These tables are opened in spreadsheets, where a name must not run as a formula."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^[=+@-]", "'$0")).write_csv().encode()


def save_in(folder: str, report: Report[S], summary: S, files: Mapping[str, bytes]) -> None:
    """File by file, since a folder that a user names may hold other things."""
    for name, content in files.items():
        storage.write_bytes(f"{folder}/{name}", content)
    stored.save(f"{folder}/{report.summary_file}", summary)


def publish_report(settings: Settings, day: date, report: Report[S], summary: S, files: Mapping[str, bytes]) -> None:
    with publish(report.folder(settings, day)) as draft:
        save_in(draft, report, summary, files)
