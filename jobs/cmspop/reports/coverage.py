"""Which days each source was really watching. Silence on any other day says nothing about a dataset."""

import statistics
from collections.abc import Sequence
from datetime import date

from cmspop.days import days_ending, describe_days
from cmspop.pipelines import DBS_CONDOR, POPULARITY, Pipeline
from cmspop.reports.layout import Coverage
from cmspop.settings import STREAMS, Settings
from cmspop.status import FEWEST_RECENT_DAYS, THIN_SHARE, DayStatus, day_statuses
from cmspop.summary import read_summary

UNBROKEN_DAYS = 14
BY_CMSSPARK = "written by CMSSpark"
_SAMPLE_EVERY = 5  # Days of the history. Not 7, which would see one weekday only.


def history_days(settings: Settings, window: list[date]) -> list[date]:
    return days_ending(window[-1], max(len(window), settings.reports.history_days))


def measure_coverage(settings: Settings, window: list[date]) -> list[Coverage]:
    return [*_coverage_by(settings, POPULARITY, STREAMS, window), job_coverage(settings, window)]


def job_coverage(settings: Settings, window: list[date]) -> Coverage:
    return _coverage_by(settings, DBS_CONDOR, ["condor"], window)[0]


def other_instance(folder: str) -> str | None:
    """A day holds only what its DBS instance knows, and what the replica catalogue tracks is in `global`."""
    summary = read_summary(folder)
    return f"counted for DBS {summary.inst}" if summary and summary.inst != "global" else None


def _coverage_by(settings: Settings, pipeline: Pipeline, sources: Sequence[str], window: list[date]) -> list[Coverage]:
    """A stream is in use, and is judged, up to the day on which it was retired."""
    statuses = day_statuses(settings, pipeline, window, sending=False)
    day_gaps = {status.day: _gap_of_day(status) for status in statuses}
    sample = history_days(settings, window)[: -len(window)][::-_SAMPLE_EVERY]
    before = (read_summary(pipeline.folder(settings, day)) for day in sample)
    periods = (
        [status.counts for status in statuses if not day_gaps[status.day]],
        [summary.streams for summary in before if summary and summary.inst == "global"],
    )
    coverage = []
    for source in sources:
        # A day's own flag looks back four weeks only, so a longer outage would pass for normal.
        usual = max(_upper_quartile([day[source].counted for day in days if source in day]) for days in periods)
        due = [status for status in statuses if source == "condor" or source in settings.streams_on(status.day)]
        gaps: dict[str, list[date]] = {}
        for status in due:
            if cause := day_gaps[status.day] or _gap_of_source(status, source, usual):
                gaps.setdefault(cause, []).append(status.day)
        if due:
            watched = len(due) - sum(map(len, gaps.values()))
            coverage.append(Coverage(source=source, days=len(due), watched=watched, gaps=gaps))
    return coverage


def _upper_quartile(counts: list[int]) -> float:
    return statistics.quantiles(counts, n=4, method="inclusive")[2] if len(counts) >= FEWEST_RECENT_DAYS else 0


def _gap_of_day(status: DayStatus) -> str | None:
    if status.by_cmsspark:
        return BY_CMSSPARK
    if status.state != "done":
        return "stale" if status.state == "stale" else "missing"
    return other_instance(status.folder)


def _gap_of_source(status: DayStatus, source: str, usual: float) -> str | None:
    if source not in status.counts:
        return "left out"
    if kinds := [flag.kind for flag in status.flags if flag.stream == source]:
        return kinds[0]
    return "thin" if status.counts[source].counted < THIN_SHARE * usual else None


def find_objection(settings: Settings, coverage: list[Coverage], window: list[date]) -> str | None:
    """Why no dataset may be called cold over this window, if that is so."""
    last_days = window[-UNBROKEN_DAYS:]
    alike: dict[str, list[str]] = {}  # The streams share their days, and so most of their gaps.
    for source in coverage:
        faults = []
        if source.share < settings.cold_coverage:
            faults.append(f"watched {describe_share(source)}, under the {settings.cold_coverage * 100:g}% needed")
        if any(day >= last_days[0] for days in source.gaps.values() for day in days):
            faults.append(f"a gap in the last {len(last_days)} days")
        if faults:
            alike.setdefault(f"{', and '.join(faults)} ({describe_gaps(source)})", []).append(source.source)
    return "; ".join(f"{', '.join(sources)}: {fault}" for fault, sources in alike.items()) or None


def describe_share(source: Coverage) -> str:
    # Rounded down, so that 94.97% never reads as 95%.
    return f"{source.watched} of {source.days} days, {1000 * source.watched // source.days / 10:g}%"


def describe_gaps(source: Coverage) -> str:
    return "; ".join(f"{cause}: {describe_days(days)}" for cause, days in source.gaps.items())
