"""What a policy of removing idle data would have saved and cost, replayed over the published days."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import groupby

import msgspec
import numpy as np
import polars as pl

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.pipeline import Pipeline
from cmspop.days import days_between, days_ending
from cmspop.errors import NotReadyError
from cmspop.history.dataset_sizes import dataset_sizes
from cmspop.history.grid import column
from cmspop.history.months import Month
from cmspop.history.signs import Signs
from cmspop.history.store import History
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.coverage import other_instance
from cmspop.reports.layout import USUAL_WINDOWS, Coverage
from cmspop.reports.replay import NEVER, KnownOnDay, Numbers, replay
from cmspop.reports.saving import as_csv
from cmspop.reports.simulate_layout import SIMULATION_CSV, SIMULATION_PDF, SIMULATION_PNG, SimulationSummary
from cmspop.reports.watch import coverage_objections, describe_quiet, describe_share, newest_day, some_days, watch_over
from cmspop.settings import Settings

_EPOCH = date(1970, 1, 1)
_USUAL_PERIOD = 90
_WINDOWS = (1, 3, 7, 14, 30, *USUAL_WINDOWS)


def simulate(settings: Settings, period: Sequence[date], windows: Sequence[int]) -> SimulationSummary:
    """It refuses where `cold` would on the period's first or last day. Between them, such a day removes nothing."""
    history, windows = History(settings), sorted(set(windows))
    summary = SimulationSummary(first_day=period[0], day=period[-1])
    replica_days = _replica_days(history, period)
    watch = watch_over(history, days_between(days_ending(period[0], windows[-1])[0], period[-1]))

    def objections(day: date, length: int) -> list[str]:
        window = days_ending(day, length)
        return coverage_objections(settings, _within(watch.coverage, window), window)

    if any(day >= watch.window[0] for damage in watch.signs.damage.values() for day in damage):
        return _refuse(summary, "a day is damaged", watch.objections)
    for day, length in ((day, length) for day in (period[0], period[-1]) for length in windows):
        if found := objections(day, length):
            return _refuse(summary, f"{day} has no cold list of {length} days", found)
    if short := [each for each in _within(watch.coverage, period) if each.share < settings.cold_coverage]:
        shares = [f"{each.title}: watched {describe_share(each)}." for each in short]
        return _refuse(summary, "too many recalls may have gone unseen", shares)

    blind = {n: [day for day in period if day not in replica_days or objections(day, n)] for n in windows}
    months = list(history.months(dataset_sizes(history), replica_days))
    hashes = pl.concat(month.rows.select("hash").unique().collect() for month in months)["hash"].unique().sort()
    known = _known_by_day(hashes, months, watch.signs, watch.window, period[0])
    summary.outcomes = replay(known, len(hashes), {n: [_number(day) for day in days] for n, days in blind.items()})
    summary.notes = _notes(history, period, replica_days, blind)
    summary.notes += [f"{describe_quiet(site)}, so recalls may be missing." for site in watch.quiet_sites]
    return summary


def suggest_replay(settings: Settings) -> tuple[list[date], list[int]]:
    """A period and up to three windows that fit into the days that cmspop has counted."""
    history, last = History(settings), newest_day(settings)

    def from_first_own_day(days: list[date], *pipelines: Pipeline) -> list[date]:
        for place, day in enumerate(days):
            if all((each := history.day(pipeline, day)).exists and not each.by_cmsspark for pipeline in pipelines):
                return days[place:]
        return days[-1:]

    counted = from_first_own_day(days_ending(last, _USUAL_PERIOD + _WINDOWS[-1] - 1), POPULARITY, DBS_CONDOR)
    period = from_first_own_day(counted[len(counted) // 2 :][-_USUAL_PERIOD:], PHEDEX)
    longest = len(counted) - len(period) + 1  # The first day's window ends on that day.
    return period, [length for length in _WINDOWS if length <= longest][-3:]


def simulation_table(summary: SimulationSummary) -> bytes:
    return as_csv(pl.DataFrame(msgspec.to_builtins(summary.outcomes)))


def simulation_files(summary: SimulationSummary) -> dict[str, bytes]:
    """A refusal has none."""
    from cmspop.reports.simulate_plot import draw_trade  # Matplotlib takes a second to load.

    if summary.refusal:
        return {}
    plots = {name: draw_trade(summary, name) for name in (SIMULATION_PNG, SIMULATION_PDF)}
    return {SIMULATION_CSV: simulation_table(summary), **plots}


def _refuse(summary: SimulationSummary, cause: str, details: list[str]) -> SimulationSummary:
    summary.refusal = "\n".join([f"There is no replay, since {cause}.", *details])
    return summary


def _number(day: date) -> int:
    return (day - _EPOCH).days


def _replica_days(history: History, period: Sequence[date]) -> set[date]:
    published = {day: history.day(PHEDEX, day) for day in period}
    days = {day for day, each in published.items() if each.exists and not other_instance(each)}
    for end in (period[0], period[-1]):
        if end not in days:
            raise NotReadyError(
                f"{published[end].folder()} has no replica summary of DBS global: "
                f"run `cmspop phedex --date {end}`, or choose other days"
            )
    return days


def _within(coverage: list[Coverage], window: Sequence[date]) -> list[Coverage]:
    """The coverage of a part of the days that were measured."""
    parts = []
    for source in coverage:
        began = source.first_day or window[0]
        due = min((window[-1] - began).days + 1, source.days) - max((window[0] - began).days, 0)
        inside = {cause: [day for day in days if window[0] <= day <= window[-1]] for cause, days in source.gaps.items()}
        gaps = {cause: days for cause, days in inside.items() if days}
        if due > 0:
            parts.append(
                Coverage(source=source.source, days=due, watched=due - sum(map(len, gaps.values())), gaps=gaps)
            )
    return parts


def _known_by_day(
    hashes: pl.Series, months: list[Month], signs: Signs, days: list[date], first: date
) -> Iterator[KnownOnDay]:
    """From `first` on. A day with no replica summary has the copies of the day before."""
    places = hashes.to_frame().with_row_index("place").lazy()
    last_sign, largest = np.full(len(hashes), -1), np.zeros(len(hashes), np.int64)
    on_disk, settled = largest, largest
    for _, group in groupby(days, lambda day: (day.year, day.month)):
        month_days = list(group)
        sign_days = signs.by_day(month_days).join(places, "hash").drop("hash").group_by("place").max().collect()
        sizes = next((month for month in months if month.days[0] in month_days), None)
        facts = sizes.rows.join(places, "hash").collect().partition_by("fact", as_dict=True) if sizes else {}
        for day in month_days:
            last_sign = np.maximum(last_sign, _spread(sign_days, day, len(hashes), -1))
            if sizes and day in sizes.days:
                on_disk = _spread(facts["bytes",], day, len(hashes), 0)
                largest = np.where(on_disk > 0, _spread(facts["largest",], day, len(hashes), 0), largest)
                settled = _spread(facts.get(("settled",)), day, len(hashes), NEVER)
            if day >= first:
                yield KnownOnDay(_number(day), last_sign, on_disk, largest, settled)


def _spread(rows: pl.DataFrame | None, day: date, count: int, absent: int) -> Numbers:
    """A day's column, as an array with a value for every dataset."""
    values = np.full(count, absent, np.int64)
    if rows is not None and column(day) in rows:
        values[rows["place"].to_numpy()] = rows[column(day)].cast(pl.Int64).fill_null(absent).to_numpy()
    return values


def _notes(
    history: History, period: Sequence[date], replica_days: set[date], blind: Mapping[int, list[date]]
) -> list[str]:
    notes = []
    if missing := [day for day in period if day not in replica_days]:
        notes.append(f"No replica summary on {some_days(missing)}: the day before stands in.")
    if by_cmsspark := [day for day in replica_days if history.day(PHEDEX, day).by_cmsspark]:
        notes.append(f"CMSSpark's replica days say nothing of tape, so nothing is removed on {some_days(by_cmsspark)}.")
    return notes + [
        f"The {length}-day policy removes nothing on {some_days(days)}, for which there is no cold list."
        for length, days in blind.items()
        if days
    ]
