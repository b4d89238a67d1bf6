"""What was seen in a window and since, and what may have gone unseen. Every verdict rests on one `Watch`."""

from dataclasses import dataclass
from datetime import date

from cmspop.archive.finder import Finder
from cmspop.condor.layout import SIGNS
from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.published import published_days
from cmspop.days import ONE_DAY, days_between, days_ending, describe_days, today
from cmspop.errors import NotReadyError
from cmspop.history.access_times import new_access_times
from cmspop.history.months import Damage
from cmspop.history.pipelines import PIPELINES
from cmspop.history.reading import has_file
from cmspop.history.signs import Signs
from cmspop.history.store import History
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.coverage import (
    BY_CMSSPARK,
    JOBS_LACK,
    NOT_ADVANCING,
    access_time_coverage,
    history_days,
    measure_coverage,
)
from cmspop.reports.layout import SOURCE_TITLES, Coverage, QuietSite
from cmspop.reports.quiet_sites import SiteActivity, site_activity
from cmspop.settings import Settings
from cmspop.sources.streams import ACCESS_TIMES

UNBROKEN_DAYS = 14
_USUAL_AGE_DAYS = 3
_MOST_NAMED = 3
_OTHER_INSTANCE = "Run the days of another DBS instance again with `--inst global --force`."
_REMEDIES = {
    "missing": "Run the missing days with `cmspop backfill`, or choose a shorter window.",
    "failed": "`cmspop status` says why days failed.",
    "stale": "Run the stale days again with `cmspop backfill`.",
    "thin": f"Restore the thin days' input and rerun them, wait for {UNBROKEN_DAYS} good days, or retire the stream.",
    "uncatalogued": "Run the uncatalogued days again with a whole DBS dump.",
    "left out": "Run the days that left a stream out with that stream, or retire it.",
    JOBS_LACK: "Ask HTCondor's monitoring what became of that field.",
    NOT_ADVANCING: "Ask Rucio's operators about `ACCESSED_AT`. If it has ended, retire `accessed` in the settings.",
    BY_CMSSPARK: "Run CMSSpark's days again with cmspop.",
}


@dataclass(frozen=True)
class Watch:
    window: list[date]
    signs: Signs  # Of the history, the window and every newer day: what was read since is in use too.
    coverage: list[Coverage]
    quiet_sites: list[QuietSite]
    objections: list[str]  # Why nothing may be called cold, and what to do.
    released_days: int  # Those of the window that have finished jobs only.
    notes: list[str]


def choose_window(settings: Settings, day: date | None = None, days: int | None = None) -> list[date]:
    return days_ending(day or newest_day(settings), days or settings.reports.cold_days)


def newest_day(settings: Settings) -> date:
    """The day to judge by.

    The pipelines finish a day at different times. One that is more than a fortnight behind is not waited for.
    """
    finder = Finder(settings)
    newest = {pipeline: next(published_days(settings, pipeline), None) for pipeline in PIPELINES}
    if not (replicas := newest[PHEDEX]):
        raise NotReadyError(f"{PHEDEX.output(settings)} has no replica summary: run `cmspop phedex`, or check --root")
    behind = {pipeline: day for pipeline, day in newest.items() if day and 0 < (replicas - day).days <= UNBROKEN_DAYS}
    slowest = min((day for each, day in behind.items() if each.due_days(finder, [day + ONE_DAY])), default=replicas)
    return next((day for day in published_days(settings, PHEDEX) if day <= slowest), replicas)


def searched_days(settings: Settings, window: list[date]) -> list[date]:
    newest = (next(published_days(settings, pipeline), window[-1]) for pipeline in PIPELINES)
    return days_between(history_days(settings, window)[0], max(window[-1], *newest))


def watch_over(history: History, window: list[date]) -> Watch:
    settings = history.settings
    days = searched_days(settings, window)
    later = [day for day in days if day > window[-1]]
    signs, sites, new_times = history.once(_read_records, tuple(days))
    watchers = [pipeline for pipeline in PIPELINES if pipeline.streams]
    coverage = [each for one in watchers for each in measure_coverage(history, one, window, later, sites=sites)]
    if access_times := access_time_coverage(new_times, window, settings.retired.get(ACCESS_TIMES, date.max)):
        coverage.append(access_times)
    for source in coverage:
        recorded = signs.recorded.get(source.source, [])
        source.records_from, source.records_until = min(recorded, default=None), max(recorded, default=None)

    quiet = [each for source in coverage for each in _quiet_sites(settings, source, sites, signs, window)]
    job_days = (history.day(DBS_CONDOR, day) for day in window if day not in signs.damage[DBS_CONDOR])
    released = sum(day.exists and not day.by_cmsspark and not has_file(day, SIGNS) for day in job_days)
    objections, notes = coverage_objections(settings, coverage, window), _notes(window, coverage, quiet, released)
    for pipeline, damage in signs.damage.items():
        if recent := {day: cause for day, cause in damage.items() if day >= window[0]}:
            remedy = "Run each such day again, or remove its folder to make it a gap."
            objections.insert(0, f"{pipeline.title}: {_describe_damage(recent)}. {remedy}")
        if old := {day: cause for day, cause in damage.items() if day < window[0]}:
            notes.append(f"{pipeline.title}: {_describe_damage(old)}. A last read before the window may be missing.")
    return Watch(window, signs, coverage, quiet, objections, released, notes)


def _read_records(history: History, days: tuple[date, ...]) -> tuple[Signs, dict[str, SiteActivity], dict[date, int]]:
    signs = Signs.read(history, days)
    sites = site_activity(history, days, signs.damage[POPULARITY])
    return signs, sites, new_access_times(history, days, signs.damage[PHEDEX])


def _is_blind(settings: Settings, gaps: list[date], due: int, window: list[date]) -> tuple[bool, bool]:
    """Whether too few days were watched, and whether a recent one was not."""
    watched = due - sum(day <= window[-1] for day in gaps)
    return watched / due < settings.cold_coverage, any(day >= window[-UNBROKEN_DAYS:][0] for day in gaps)


def _quiet_sites(
    settings: Settings, source: Coverage, sites: dict[str, SiteActivity], signs: Signs, window: list[date]
) -> list[QuietSite]:
    """A site must meet what a source must meet, on the days on which its stream was watching."""
    if not (activity := sites.get(source.source)):
        return []
    gaps = {day for days in (*source.gaps.values(), *source.gaps_since.values()) for day in days}
    days = [day for day in signs.recorded.get(source.source, []) if day >= window[0] and day not in gaps]
    quiet = {site: activity.quiet_days(site, days) for site in sorted(activity.usual)}
    return [
        QuietSite(site=site, source=source.source, days=own)
        for site, own in quiet.items()
        if any(_is_blind(settings, own, source.days, window))
    ]


def coverage_objections(settings: Settings, coverage: list[Coverage], window: list[date]) -> list[str]:
    """A line for each fault, and then one with the remedies."""
    alike: dict[str, list[str]] = {}  # The streams share their days, and so most of their gaps.
    causes: list[str] = []
    for source in coverage:
        gaps = [day for days in source.gaps.values() for day in days]
        is_short, is_broken = _is_blind(settings, gaps, source.days, window)
        if is_short:
            fault = f"watched {describe_share(source)}, under the {settings.cold_coverage * 100:g}% needed"
        elif is_broken:
            fault = f"a gap in the last {len(window[-UNBROKEN_DAYS:])} days"
        else:
            continue
        causes += source.gaps
        alike.setdefault(f"{fault} ({describe_gaps(source.gaps)}).", []).append(source.title)
    faults = [f"{', '.join(titles)}: {fault}" for fault, titles in alike.items()]
    return [*faults, " ".join(dict.fromkeys(map(_remedy, causes)))] if faults else []


def _remedy(cause: str) -> str:
    return next((remedy for start, remedy in _REMEDIES.items() if cause.startswith(start)), _OTHER_INSTANCE)


def _notes(window: list[date], coverage: list[Coverage], quiet: list[QuietSite], released: int) -> list[str]:
    notes = []
    if (age := (today() - window[-1]).days) > _USUAL_AGE_DAYS:
        notes.append(f"The window ended {age:,} days ago. Reads since then count only as far as days are published.")
    outages: dict[str, list[str]] = {}
    for source in coverage:
        if source.gaps_since:
            outages.setdefault(describe_gaps(source.gaps_since), []).append(source.title)
    notes += [f"Not watching since the window: {', '.join(titles)} ({gaps})." for gaps, titles in outages.items()]
    notes += map(quiet_note, quiet)
    if released:
        lacking = "they show finished jobs only, and not running, queued or late ones"
        notes.append(f"{released:,} of the {len(window):,} days were stored by an earlier cmspop: {lacking}.")
    return notes


def _describe_damage(damage: Damage) -> str:
    return f"{some_days(list(damage))} cannot be read ({damage[max(damage)]})"


def describe_quiet(site: QuietSite) -> str:
    return f"{site.site} sent {SOURCE_TITLES[site.source]} next to nothing on {some_days(site.days)}"


def quiet_note(site: QuietSite) -> str:
    return f"{describe_quiet(site)}, so its copies are not called cold."


def describe_share(source: Coverage) -> str:
    # Rounded down, so that 94.97% never reads as 95%.
    return f"{source.watched} of {source.days} days, {1000 * source.watched // source.days / 10:g}%"


def describe_gaps(gaps: dict[str, list[date]]) -> str:
    return "; ".join(f"{cause}: {some_days(days)}" for cause, days in gaps.items())


def some_days(days: list[date]) -> str:
    """The latest runs of days, short enough for one line."""
    runs = describe_days(days).split(", ")
    return ", ".join(runs[-_MOST_NAMED:]) + (f" and earlier, {len(days)} in all" if len(runs) > _MOST_NAMED else "")
