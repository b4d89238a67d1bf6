"""Where the weekly reports lie and what they hold, for those who read them. Quick to import.

    REPORTS/scrutiny/YYYY-MM-DD/   scrutiny.json, scrutiny.csv, scrutiny_datasets.csv, scrutiny{,_log}.{png,pdf}
    REPORTS/cold/YYYY-MM-DD/       cold.json, and cold.csv unless the list was refused

The date is the last day that the report covers. Folders may be Hadoop URIs: read them with `cmspop.storage`.
"""

import re
from dataclasses import dataclass
from datetime import date
from typing import Generic, TypeVar

import msgspec

from cmspop.settings import Settings
from cmspop.sources.streams import ACCESS_STREAMS
from cmspop.storage import records

BINS = ("0-old", "0", *map(str, range(1, 15)), "15+")
BYTE_UNITS = ("B", "kB", "MB", "GB", "TB", "PB")
USUAL_MONTHS = (3, 6, 12)
GROUPS = {"DataOps": 18, "FacOps": 19, "AnalysisOps": 42, "none": -1}
PLOT_PNG, PLOT_PDF = "scrutiny.png", "scrutiny.pdf"
LOG_PLOT_PNG, LOG_PLOT_PDF = "scrutiny_log.png", "scrutiny_log.pdf"
BARS_CSV, DATASETS_CSV = "scrutiny.csv", "scrutiny_datasets.csv"
COLD_CSV = "cold.csv"
TAPE_WORDS = {True: "yes", False: "no", None: "unknown"}

# Whatever can see a read, and what it counts. One read can show in several, so they are never added up.
UNITS = dict.fromkeys(ACCESS_STREAMS, "accesses") | {"condor": "events", "pileup": "jobs"}


class Window(msgspec.Struct, kw_only=True):
    """One series of bars of the scrutiny plot."""

    months: int
    first_day: date
    days: int
    bars: dict[str, int] = {}  # Mean bytes on disk, for each of `BINS` in order.
    missing_replica_days: list[date]
    doubtful_replica_days: list[date] = []  # Far smaller than their neighbours, or not of DBS global: left out.
    missing_job_days: list[date]
    doubtful_job_days: list[date]  # Flagged, stale or not of DBS global: used, but probably short of jobs.
    cmsspark_replica_days: int
    cmsspark_job_days: int
    pileup_bytes: int = 0  # In the two zero bins, though jobs read them as pile-up.
    unmeasured_bytes: int = 0  # Of datasets for which DBS has no events.

    @property
    def total_bytes(self) -> int:
        return sum(self.bars.values())


class ScrutinySummary(records.Record, kw_only=True):
    day: date
    windows: list[Window]
    tiers: list[str] = []  # The filters. Empty means all.
    groups: list[int] = []
    notes: list[str] = []  # The sentences under the plot: missing days, days by CMSSpark and so on.


class Coverage(msgspec.Struct, kw_only=True):
    """How much of a window one source watched. `condor` stands for `pileup` too."""

    source: str
    days: int  # Fewer than the window has, if the stream was retired in it.
    watched: int
    gaps: dict[str, list[date]]  # By cause: "missing", "thin", "stale", "written by CMSSpark" and so on.

    @property
    def share(self) -> float:
        return self.watched / self.days


class ColdDataset(msgspec.Struct, kw_only=True):
    dataset: str
    bytes: int  # Of all its copies on disk.
    sites: list[str]
    on_disk_since: date
    last_read: date | None  # None: no read is known. Not every source goes back to `history_from`.
    on_tape: bool | None  # Whether tape holds a complete copy. None: CMSSpark wrote the day, and did not say.


class ColdSummary(records.Record, kw_only=True):
    day: date
    first_day: date
    coverage: list[Coverage]
    refusal: str | None = None  # Why there is no list. The fields below are then empty.
    history_from: date | None = None  # The earliest day in which reads were looked for.
    reads_until: date | None = None  # The latest such day. A dataset read after `day` is not listed either.
    snapshot_day: date | None = None  # Of the replica catalogue behind copies and `on_tape`. None: not known.
    datasets: int = 0
    bytes: int = 0
    bytes_on_tape: int = 0  # The part of `bytes` whose datasets are known to be complete on tape.
    disk_bytes: int = 0  # All that is on disk, cold or not.
    recent_arrivals: int = 0  # Unread datasets that are left out.
    largest: list[ColdDataset] = []  # The first 100 rows of `COLD_CSV`.


S = TypeVar("S", bound=records.Record)


@dataclass(frozen=True)
class Report(Generic[S]):
    name: str
    shape: type[S]
    files: tuple[str, ...]  # All that a page may offer from a report's folder.

    @property
    def summary_file(self) -> str:
        return f"{self.name}.json"

    def _home(self, settings: Settings) -> str:
        return f"{settings.folder(settings.reports_dir, 'cms/cms-popularity/reports')}/{self.name}"

    def folder(self, settings: Settings, day: date) -> str:
        return f"{self._home(settings)}/{day}"

    def read(self, settings: Settings, day: date) -> S | None:
        """The summary of the report that ends on `day`, if there is one."""
        return records.load(settings.storage, f"{self.folder(settings, day)}/{self.summary_file}", self.shape)

    def newest(self, settings: Settings) -> S | None:
        """The summary of the latest report, if there is any. Its files are in `folder(settings, summary.day)`."""
        for entry in reversed(settings.storage.list_folder(self._home(settings))):
            is_report = entry.is_folder and re.fullmatch(r"\d{4}-\d\d-\d\d", entry.name)
            if is_report and (
                summary := records.load(settings.storage, f"{entry.path}/{self.summary_file}", self.shape)
            ):
                return summary
        return None


SCRUTINY = Report("scrutiny", ScrutinySummary, (PLOT_PNG, PLOT_PDF, LOG_PLOT_PNG, LOG_PLOT_PDF, BARS_CSV, DATASETS_CSV))
COLD = Report("cold", ColdSummary, (COLD_CSV,))


def describe_snapshot(day: date | None) -> str:
    return f"Copies and tape are as in the replica snapshot of {day or 'an unknown day'}."


def describe_bytes(count: float) -> str:
    """In powers of 1024, as on the review board's plot."""
    for unit in BYTE_UNITS[:-1]:
        if count < 1024:
            return f"{count:.{0 if unit == 'B' else 1}f} {unit}"
        count /= 1024
    return f"{count:,.2f} PB"
