"""`_summary.json`: who made a day's output, from what, and where every record went."""

from datetime import UTC, date, datetime

import msgspec

from cmspop.archive.folders import Inputs
from cmspop.daily.accounting import Counts, ReplicaCounts
from cmspop.storage.records import Record

SUMMARY = "_summary.json"


class Summary(Record, kw_only=True):
    format_version: int = 2
    pipeline: str = ""
    day: date
    inst: str
    streams: dict[str, Counts]
    replicas: ReplicaCounts = {}
    inputs: Inputs
    written: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    rows: int = 0
    digest: str = ""  # Of the CSV, to tell whether a day has changed.
    sizes: dict[str, int] = {}  # Of the CSV and the side files, by name. Version 1 has none.
    run: str = ""  # The same in all tables that were written together.
    replaces_cmsspark: bool = False  # CMSSpark's version of this day counts as sent to MONIT.

    def __post_init__(self) -> None:
        if not self.pipeline:  # Version 1 names none, but its three pipelines differ in their streams.
            self.pipeline = "dbs_condor" if "condor" in self.streams else "popularity" if self.streams else "phedex"
