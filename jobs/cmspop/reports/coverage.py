"""Which days each source was really watching. Silence on any other day says nothing about a dataset."""

from collections.abc import Sequence
from datetime import date

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.anomalies import THIN_SHARE, counted_with, usual
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.daily.status import DayStatus, day_statuses
from cmspop.days import days_ending, describe_days
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.layout import Coverage
from cmspop.settings import Settings
from cmspop.sources.streams import ACCESS_STREAMS

UNBROKEN_DAYS = 14
BY_CMSSPARK = "written by CMSSpark"
_SAMPLE_EVERY = 5  # Days of the history. Not 7, which would see one weekday only.


def history_days(settings: Settings, window: list[date]) -> list[date]:
    return days_ending(window[-1], max(len(window), settings.reports.history_days))


def measure_coverage(settings: Settings, window: list[date]) -> list[Coverage]:
    return [
        *_coverage_by(settings, POPULARITY, list(ACCESS_STREAMS), window),
        *_coverage_by(settings, DBS_CONDOR, ["condor"], window),
    ]


def event_coverage(settings: Settings, window: list[date]) -> Coverage:
    """The days on which HTCondor told how many events were read, and of which datasets."""
    return _coverage_by(settings, DBS_CONDOR, ["condor"], window, fields=("dataset", "events"))[0]


def other_instance(day: PublishedDay) -> str | None:
    """A day holds only what its DBS instance knows, and what the replica catalogue tracks is in `global`."""
    summary = day.summary()
    return f"counted for DBS {summary.inst}" if summary and summary.inst != "global" else None


def _coverage_by(
    settings: Settings,
    pipeline: Pipeline,
    sources: Sequence[str],
    window: list[date],
    fields: Sequence[str] = ("dataset",),
) -> list[Coverage]:
    """A stream is judged up to the day on which it was retired. A record without `fields` watched nothing."""
    statuses = day_statuses(settings, pipeline, window, sending=False)
    day_gaps = {status.day: _gap_of_day(status) for status in statuses}
    sample = history_days(settings, window)[: -len(window)][::-_SAMPLE_EVERY]
    before = (PublishedDay.of(settings, pipeline, day).summary() for day in sample)
    periods = (
        [status.counts for status in statuses if not day_gaps[status.day]],
        [summary.streams for summary in before if summary and summary.inst == "global"],
    )
    coverage = []
    for source in sources:
        # A day's own flag looks back four weeks only, so a longer outage would pass for normal.
        normal = max(usual([counted_with(day[source], fields) for day in days if source in day]) for days in periods)
        due = [status for status in statuses if source in [each.name for each in pipeline.needs(settings, status.day)]]
        gaps: dict[str, list[date]] = {}
        for status in due:
            if cause := day_gaps[status.day] or _gap_of_source(status, source, fields, normal):
                gaps.setdefault(cause, []).append(status.day)
        if due:
            watched = len(due) - sum(map(len, gaps.values()))
            coverage.append(Coverage(source=source, days=len(due), watched=watched, gaps=gaps))
    return coverage


def _gap_of_day(status: DayStatus) -> str | None:
    if status.by_cmsspark:
        return BY_CMSSPARK
    if status.state not in ("done", "partial"):
        return "stale" if status.state == "stale" else "missing"
    return None if status.inst == "global" else f"counted for DBS {status.inst}"


def _gap_of_source(status: DayStatus, source: str, fields: Sequence[str], normal: float) -> str | None:
    if source not in status.counts:
        return "left out"
    if kinds := [flag.kind for flag in status.flags if flag.stream == source and flag.kind != "lacking"]:
        return kinds[0]
    counts = status.counts[source]
    if (telling := counted_with(counts, fields)) and telling >= THIN_SHARE * normal:
        return None
    return "thin" if counts.counted < THIN_SHARE * normal else f"jobs lack their {' or '.join(fields)}"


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
