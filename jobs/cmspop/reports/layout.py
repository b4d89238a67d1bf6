"""Where the weekly reports lie and what they hold, for those who read them. Quick to import.

    REPORTS/scrutiny/YYYY-MM-DD/   scrutiny.json, scrutiny.csv, scrutiny_datasets.csv, scrutiny{,_log}.{png,pdf}
    REPORTS/cold/YYYY-MM-DD/       cold.json, and {cold,recent,unwatched,totals}.csv unless the list was refused

The date is the last day that the report covers. Folders may be Hadoop URIs: read them with `cmspop.storage`.
"""

import re
from dataclasses import dataclass
from datetime import date
from typing import Generic, TypeVar

import msgspec
import xxhash

from cmspop.errors import DataError
from cmspop.history.pipelines import PIPELINES
from cmspop.settings import Settings
from cmspop.sources.streams import ACCESS_STREAMS
from cmspop.storage import records

BINS = ("0-old", "0", *map(str, range(1, 15)), "15+")
BYTE_UNITS = ("B", "kB", "MB", "GB", "TB", "PB")
USUAL_MONTHS = (3, 6, 12)
USUAL_WINDOWS = (90, 180, 365)  # In days.
GROUPS = {"DataOps": 18, "FacOps": 19, "AnalysisOps": 42, "none": -1}
PLOT_PNG, PLOT_PDF = "scrutiny.png", "scrutiny.pdf"
LOG_PLOT_PNG, LOG_PLOT_PDF = "scrutiny_log.png", "scrutiny_log.pdf"
BARS_CSV, DATASETS_CSV = "scrutiny.csv", "scrutiny_datasets.csv"
COLD_CSV, TOTALS_CSV = "cold.csv", "totals.csv"
LIST_FILES = {"cold": COLD_CSV, "recent": "recent.csv", "unwatched": "unwatched.csv"}  # By verdict.
TAPE_WORDS = {True: "yes", False: "no", None: "unknown"}

# Whatever can see a read, and what it counts. One read can show in several, so they are never added up.
UNITS = dict.fromkeys(ACCESS_STREAMS, "accesses") | {
    "condor": "events",
    "pileup": "jobs",
    "requests": "reports",
    "traces": "traces",
    "accessed": "days",
}
SOURCE_TITLES = {stream.name: stream.title for pipeline in PIPELINES for stream in pipeline.streams} | {
    "pileup": "Pile-up",
    "requests": "Jobs in any state",
    "accessed": "Rucio access times",
}


class Summary(records.Record, kw_only=True):
    format_version: int = 2
    day: date
    digests: dict[str, str] = {}  # Of the files that were saved with it. Version 1 has none.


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

    @property
    def sound_job_days(self) -> int:
        return self.days - len(self.missing_job_days) - len(self.doubtful_job_days)


class ScrutinySummary(Summary, kw_only=True):
    windows: list[Window]
    tiers: list[str] = []  # The filters. Empty means all.
    groups: list[int] = []
    site: str | None = None
    owner: str | None = None  # A category.
    notes: list[str] = []  # The sentences under the plot: missing days, days by CMSSpark and so on.
    warning: str | None = None  # Too few days have job records, so the plot is marked.


class Coverage(msgspec.Struct, kw_only=True):
    """How much of a window one source watched. `condor` stands for `pileup` and `requests` too."""

    source: str
    days: int  # Fewer than the window has, if the source began or was retired in it.
    first_day: date | None = None  # Of those days.
    watched: int
    gaps: dict[str, list[date]]  # By cause: "missing", "thin", "stale", "written by CMSSpark" and so on.
    gaps_since: dict[str, list[date]] = {}  # The same, from the window's end to the newest day with any output.
    records_from: date | None = None  # The first and last days of the history on which it has records.
    records_until: date | None = None

    @property
    def title(self) -> str:
        return SOURCE_TITLES.get(self.source, self.source)

    @property
    def share(self) -> float:
        return self.watched / self.days


class QuietSite(msgspec.Struct, kw_only=True):
    site: str
    source: str
    days: list[date]


class Totals(msgspec.Struct, frozen=True):
    datasets: int = 0
    bytes: int = 0
    bytes_on_tape: int = 0  # The part of `bytes` whose datasets are known to be complete on tape.
    fragment_bytes: int = 0  # The part of `bytes` that is not in whole copies.

    @property
    def bytes_not_on_tape(self) -> int:
        return self.bytes - self.bytes_on_tape


class SiteTotals(msgspec.Struct):
    site: str
    disk_bytes: int
    cold: Totals = Totals()
    recent: Totals = Totals()
    unwatched: Totals = Totals()


class ColdDataset(msgspec.Struct, kw_only=True):
    dataset: str
    bytes: int  # Of its cold copies and fragments.
    sites: list[str]
    on_disk_since: date
    last_read: date | None  # None: no sign of use is known, as far back as each source has records.
    on_tape: bool | None  # Whether tape holds a complete copy. None: CMSSpark wrote the day, and did not say.
    fragments: list[str] = []
    fragment_bytes: int = 0


class ColdSummary(Summary, kw_only=True):
    first_day: date
    site: str | None = None  # The filters. All figures are of what passes them.
    tiers: list[str] = []
    coverage: list[Coverage]
    quiet_sites: list[QuietSite] = []
    released_days: int = 0  # Days of the window that an earlier cmspop stored, with finished jobs only.
    notes: list[str] = []  # Sentences to show with the list: its age, outages since, quiet sites and so on.
    known_sites: list[str] = []  # What the filters can be.
    known_tiers: list[str] = []
    refusal: str | None = None  # Why there is no list, and what to do. The fields below are then empty.
    reads_until: date | None = None  # The latest day with records. A dataset read after `day` is not listed either.
    snapshot_day: date | None = None  # Of the replica catalogue behind copies and `on_tape`. None: not known.
    datasets: int = 0  # These three are of the cold list.
    bytes: int = 0
    bytes_on_tape: int = 0
    disk_bytes: int = 0  # All that is on disk, cold or not.
    recent_arrivals: int = 0
    totals: dict[str, Totals] = {}  # For each of `LIST_FILES`.
    by_site: list[SiteTotals] = []  # Most cold bytes first.
    largest: list[ColdDataset] = []  # The first 100 rows of `COLD_CSV`.


def reports_folder(settings: Settings) -> str:
    return settings.folder(settings.reports_dir, "cms/cms-popularity/reports")


S = TypeVar("S", bound=Summary)


@dataclass(frozen=True)
class Report(Generic[S]):
    name: str
    shape: type[S]
    files: tuple[str, ...]  # All that a page may offer from a report's folder.

    @property
    def summary_file(self) -> str:
        return f"{self.name}.json"

    def _home(self, settings: Settings) -> str:
        return f"{reports_folder(settings)}/{self.name}"

    def folder(self, settings: Settings, day: date) -> str:
        return f"{self._home(settings)}/{day}"

    def read(self, settings: Settings, day: date) -> S | None:
        """The summary of the report that ends on `day`, if there is one."""
        return records.load(settings.storage, f"{self.folder(settings, day)}/{self.summary_file}", self.shape)

    def read_file(self, settings: Settings, day: date, name: str) -> bytes:
        """One of `files`, unless it has changed since it was saved."""
        content = settings.storage.read_bytes(path := f"{self.folder(settings, day)}/{name}")
        summary = self.read(settings, day)
        if summary and summary.digests:
            is_whole = summary.digests.get(name) == digest(content)
        elif isinstance(summary, ColdSummary):
            is_whole = content.count(b"\n") == summary.datasets + 1
        else:
            is_whole = summary is not None and (content.endswith(b"\n") or not name.endswith(".csv"))
        if not is_whole:
            raise DataError(f"{path} is cut short or has changed: run `cms_reports` for {day} again")
        return content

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
COLD = Report("cold", ColdSummary, (*LIST_FILES.values(), TOTALS_CSV))


def describe_snapshot(day: date | None) -> str:
    return f"Copies and tape are as in the replica snapshot of {day or 'an unknown day'}."


def digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def describe_bytes(count: float) -> str:
    """Decimal: 1 TB is 10^12 bytes."""
    for unit in BYTE_UNITS[:-1]:
        if round(count, 1) < 1000:
            return f"{round(count, 1):g} {unit}"
        count /= 1000
    return f"{round(count, 2):g} PB"


def describe_binary_bytes(count: float) -> str:
    """In powers of 1024, as on the review board's plot."""
    for unit in BYTE_UNITS[:-1]:
        if count < 1024:
            return f"{count:.{0 if unit == 'B' else 1}f} {unit}"
        count /= 1024
    return f"{count:,.2f} PB"
