"""Which days each source was really watching. Silence on any other day says nothing about a dataset."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date

from cmspop.daily.accounting import Counts
from cmspop.daily.anomalies import RECENT_DAYS, THIN_SHARE, counted_with, usual
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.daily.status import DayStatus
from cmspop.days import days_ending
from cmspop.errors import CmspopError
from cmspop.history.reading import is_being_written
from cmspop.history.store import History
from cmspop.reports.layout import Coverage
from cmspop.reports.quiet_sites import FEWEST_USUAL, QUIET_SHARE, SiteActivity, busiest_usual
from cmspop.settings import Settings
from cmspop.sources.streams import ACCESS_TIMES

BY_CMSSPARK = "written by CMSSpark"
JOBS_LACK = "jobs lack"
NOT_ADVANCING = "not advancing"
_PILEUP = "DESIRED_CMSPileups"
_SAMPLE_EVERY = 5  # Days of the history. Not 7, which would see one weekday only.

_Period = list[dict[str, Counts]]  # Each day's counts, by stream, oldest first.


def history_days(settings: Settings, window: list[date]) -> list[date]:
    return days_ending(window[-1], max(len(window), settings.reports.history_days))


def other_instance(day: PublishedDay) -> str | None:
    """A day holds only what its DBS instance knows, and what the replica catalogue tracks is in `global`."""
    summary = day.summary()
    return f"counted for DBS {summary.inst}" if summary and summary.inst != "global" else None


def measure_coverage(
    history: History,
    pipeline: Pipeline,
    window: list[date],
    later: Sequence[date] = (),
    needs_events: bool = False,
    sites: Mapping[str, SiteActivity] = {},
) -> list[Coverage]:
    """Of each stream of the pipeline that is due in the window. With `needs_events`, only finished jobs matter."""
    settings = history.settings
    statuses = history.statuses(pipeline, [*window, *later])
    day_gaps = {status.day: _gap_of_day(status, history.day(pipeline, status.day)) for status in statuses}
    needed = {status.day: pipeline.needs(settings, status.day) for status in statuses}
    before = history_days(settings, window)[: -len(window)]
    periods = [
        _counts_on(history, pipeline, before[::-_SAMPLE_EVERY][::-1]),
        _counts_on(history, pipeline, before[-RECENT_DAYS:]),
        [status.counts for status in statuses if not day_gaps[status.day] and status.day <= window[-1]],
    ]
    coverage = []
    for stream in pipeline.streams:
        due = [status for status in statuses if stream in needed[status.day]]
        if not (days := [status.day for status in due if status.day <= window[-1]]):
            continue
        gap_of = _gap_finder(stream.name, periods, needs_events, sites.get(stream.name))
        found = Coverage(source=stream.name, days=len(days), first_day=days[0], watched=len(days), gaps={})
        for status in due:
            if cause := day_gaps[status.day] or gap_of(status):
                (found.gaps if status.day <= window[-1] else found.gaps_since).setdefault(cause, []).append(status.day)
        found.watched -= sum(map(len, found.gaps.values()))
        coverage.append(found)
    return coverage


def access_time_coverage(new_times: Mapping[date, int], window: list[date], last_day: date) -> Coverage | None:
    """Rucio's access times are a source from their first day, if there have ever been enough of them to be missed.

    A day with no replica summary is no gap, because the next dump still shows its accesses.
    """
    if (normal := busiest_usual(list(new_times.values()))) < FEWEST_USUAL:
        return None
    began = min(day for day, count in new_times.items() if count >= QUIET_SHARE * normal)
    if not (due := [day for day in window if began <= day <= last_day]):
        return None
    found = Coverage(source=ACCESS_TIMES, days=len(due), first_day=due[0], watched=len(due), gaps={})
    for day, count in new_times.items():
        if due[0] <= day <= last_day and count < QUIET_SHARE * normal:
            (found.gaps if day <= window[-1] else found.gaps_since).setdefault(NOT_ADVANCING, []).append(day)
    found.watched -= len(found.gaps.get(NOT_ADVANCING, []))
    return found


def _counts_on(history: History, pipeline: Pipeline, days: list[date]) -> _Period:
    found = []
    for day in days:
        with suppress(CmspopError, PermissionError):  # Reading the day's signs of use reports it.
            if (summary := history.day(pipeline, day).summary()) and summary.inst == "global":
                found.append(summary.streams)
    return found


def _gap_of_day(status: DayStatus, as_read: PublishedDay) -> str | None:
    # A day that was being replaced when its signs of use were read is done by now.
    if status.state in ("done", "partial") and (not as_read.exists or is_being_written(as_read)):
        return "missing"
    if status.by_cmsspark:
        return BY_CMSSPARK
    if status.state not in ("done", "partial"):
        return status.state if status.state in ("stale", "failed") else "missing"
    return None if status.inst == "global" else f"counted for DBS {status.inst}"


def _gap_finder(
    source: str, periods: list[_Period], needs_events: bool, sites: SiteActivity | None
) -> Callable[[DayStatus], str | None]:
    """The last period is the window. A day's own flag looks back only four weeks, and so misses a longer outage."""
    own = [[day[source] for day in period if source in day] for period in periods]
    fields = ("dataset", "events") if needs_events else ("dataset",)
    normal = max(usual([counted_with(counts, fields) for counts in period]) for period in own)
    least = {} if needs_events else _least_reports(own)

    def gap_of(status: DayStatus) -> str | None:
        if not (counts := status.counts.get(source)):
            return "left out"
        flags = {flag.kind for flag in status.flags if flag.stream == source}
        if "uncatalogued" in flags:
            return "uncatalogued"
        if "thin" in flags or counts.counted < THIN_SHARE * normal:
            return None if sites and sites.explains_thin(status.day) else "thin"
        if not (telling := counted_with(counts, fields)) or telling < THIN_SHARE * normal:
            return f"{JOBS_LACK} their {' or '.join(fields)}"
        lacking = [field for field, reports in _reports_with(counts).items() if reports < least.get(field, 0)]
        return f"{JOBS_LACK} {' and '.join(lacking)}" if lacking else None

    return gap_of


def _reports_with(counts: Counts) -> dict[str, int]:
    """HTCondor's reports that give each field that can name a dataset. Version 1 counted only finished pile-up jobs."""
    finished = {_PILEUP: counts.counted_with["pileup"]} if "pileup" in counts.counted_with else {}
    return counts.records_with or finished


def _least_reports(periods: list[list[Counts]]) -> dict[str, float]:
    """Below these numbers a field has vanished. Few jobs have some of the fields, and their numbers swing."""
    days = [[_reports_with(counts) for counts in period] for period in periods]
    least = {}
    for field in {field for period in days for day in period for field in day}:
        numbers = [[day[field] for day in period if field in day] for period in days]
        if (normal := max(map(busiest_usual, numbers))) >= FEWEST_USUAL:
            least[field] = QUIET_SHARE * normal
        elif any(map(any, numbers)) and not any(numbers[-1]):
            least[field] = 1
    return least
