"""Which days each source was really watching. Silence on any other day says nothing about a dataset."""

from datetime import date

from cmspop.days import describe_days
from cmspop.pipelines import DBS_CONDOR, POPULARITY
from cmspop.reports.layout import Coverage
from cmspop.settings import STREAMS, Settings
from cmspop.status import DayStatus, day_statuses
from cmspop.summary import read_summary

UNBROKEN_DAYS = 14


def measure_coverage(settings: Settings, window: list[date]) -> list[Coverage]:
    """A stream is in use, and is judged, up to the day on which it was retired."""
    coverage = []
    for pipeline, sources in ((POPULARITY, STREAMS), (DBS_CONDOR, ("condor",))):
        statuses = day_statuses(settings, pipeline, window, sending=False)
        day_gaps = {status.day: _gap_of_day(status) for status in statuses}
        for source in sources:
            due = [status for status in statuses if source == "condor" or source in settings.streams_on(status.day)]
            gaps: dict[str, list[date]] = {}
            for status in due:
                if cause := day_gaps[status.day] or _gap_of_source(status, source):
                    gaps.setdefault(cause, []).append(status.day)
            if due:
                watched = len(due) - sum(map(len, gaps.values()))
                coverage.append(Coverage(source=source, days=len(due), watched=watched, gaps=gaps))
    return coverage


def _gap_of_day(status: DayStatus) -> str | None:
    if status.by_cmsspark:
        return "written by CMSSpark"
    if status.state != "done":
        return "stale" if status.state == "stale" else "missing"
    # The streams count only files that the instance knows, and what the replica catalogue tracks is in `global`.
    if status.pipeline == POPULARITY.name and (summary := read_summary(status.folder)) and summary.inst != "global":
        return f"counted for DBS {summary.inst}"
    return None


def _gap_of_source(status: DayStatus, source: str) -> str | None:
    if source not in status.counts:
        return "left out"
    return "thin" if any(flag.stream == source and flag.kind == "thin" for flag in status.flags) else None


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
