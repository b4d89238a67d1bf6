"""The state of each day of a daily pipeline, worked out from the files alone: no Spark and no Airflow."""

from collections.abc import Sequence
from datetime import date
from typing import Literal

import msgspec

from cmspop.archive.finder import Finder
from cmspop.archive.folders import Input, list_input
from cmspop.daily.anomalies import RECENT_DAYS, Flag, find_flags
from cmspop.daily.failures import standing_failure
from cmspop.daily.pipeline import POPULARITY, Pipeline, is_stream
from cmspop.daily.summary import Counts, Summary, csv_parts, read_summary
from cmspop.days import ONE_DAY, days_between
from cmspop.errors import CmspopError, NotReadyError
from cmspop.monit.credentials import read_destination
from cmspop.monit.ledger import read_ledger, sending_state
from cmspop.settings import Settings

State = Literal["waiting", "ready", "failed", "done", "unsent", "changed", "stale"]


class DayStatus(msgspec.Struct, kw_only=True):
    pipeline: str
    day: date
    state: State
    folder: str
    reason: str = ""
    by_cmsspark: bool = False
    rows: int | None = None
    counts: dict[str, Counts] = {}
    flags: list[Flag] = []
    missing: dict[str, str] = {}  # For a day that is to be run: each input that is not ready, and why.
    changed_inputs: list[str] = []  # What makes the day stale.
    failure: str | None = None  # Why the last run failed, if it would read the same input again.


def day_statuses(settings: Settings, pipeline: Pipeline, days: Sequence[date], sending: bool = True) -> list[DayStatus]:
    """Without `sending`, MONIT is left out of account and its credentials are not read."""
    finder = Finder(settings)
    sends = sending and pipeline is POPULARITY
    address = read_destination(settings.credentials).address if sends and settings.credentials else None
    span = days_between(min(days) - RECENT_DAYS * ONE_DAY, max(days))
    summaries: dict[date, Summary | None] = dict.fromkeys(span)
    unreadable = {}
    for day in span:
        try:
            summaries[day] = _whole_summary(settings, pipeline, day)
        except CmspopError as error:  # One damaged day must not hide the others.
            unreadable[day] = str(error)

    statuses = []
    for day in days:
        status = DayStatus(pipeline=pipeline.name, day=day, state="ready", folder=pipeline.folder(settings, day))
        if day in unreadable:
            status.state, status.reason, status.failure = "failed", unreadable[day], unreadable[day]
        elif summary := summaries[day]:
            recent = [earlier for n in range(1, RECENT_DAYS + 1) if (earlier := summaries[day - n * ONE_DAY])]
            status.rows, status.counts, status.flags = summary.rows, summary.streams, find_flags(summary, recent)
            status.state, status.changed_inputs = "done", _changed_inputs(finder, pipeline, summary)
            if status.changed_inputs:
                status.state, status.reason = "stale", f"new input since it ran: {', '.join(status.changed_inputs)}"
            elif sends:
                _add_sending(status, summary, address)
            status.reason = "; ".join(filter(None, [status.reason, *_peculiarities(settings, pipeline, summary)]))
        elif csv_parts(status.folder) and not read_summary(status.folder):
            status.state, status.by_cmsspark, status.reason = "done", True, "written by CMSSpark"
        if status.state in ("ready", "stale"):
            _add_readiness(status, finder, pipeline)
        statuses.append(status)
    return statuses


def _whole_summary(settings: Settings, pipeline: Pipeline, day: date) -> Summary | None:
    """None unless every table has its CSV and comes from the same run, which a kill among their swaps can prevent."""
    folders = [pipeline.folder(settings, day, table) for table in pipeline.tables]
    if not (first := read_summary(folders[0])) or not all(map(csv_parts, folders)):
        return None
    return first if all(other and other.run == first.run for other in map(read_summary, folders[1:])) else None


def _left_out(settings: Settings, pipeline: Pipeline, summary: Summary) -> list[str]:
    return [need for need in pipeline.needs(settings, summary.day) if is_stream(need) and need not in summary.streams]


def _peculiarities(settings: Settings, pipeline: Pipeline, summary: Summary) -> list[str]:
    notes = [f"counted without {stream}" for stream in _left_out(settings, pipeline, summary)]
    return notes if summary.inst == settings.inst else [*notes, f"made with the DBS instance {summary.inst}"]


def _changed_inputs(finder: Finder, pipeline: Pipeline, summary: Summary) -> list[str]:
    changed = [stream for stream in summary.streams if _has_grown(summary.inputs[stream])]
    for stream, late in finder.survey(_left_out(finder.settings, pipeline, summary), summary.day)[0].items():
        if any(file.modified_ms > summary.written.timestamp() * 1000 for file in late.files):
            changed.append(stream)
    if used := summary.inputs.get("replicas"):
        now = finder.survey(["replicas"], summary.day)[0].get("replicas")
        if now and now.taken == summary.day and (used.taken != now.taken or used.name < now.name):
            changed.append("replicas")
    return changed


def _has_grown(used: Input) -> bool:
    """Files that have expired since do not count."""
    try:
        return not set(list_input(used.folder).files) <= set(used.files)
    except NotReadyError:
        return False


def _add_sending(status: DayStatus, summary: Summary, address: str | None) -> None:
    deliveries = read_ledger(status.folder).deliveries
    # With no destination in the settings, days are sent by hand with `--amq`: the last one used stands for it.
    last = deliveries.get(address) if address else next(reversed(deliveries.values()), None)
    status.state = sending_state(summary, last)
    if status.state == "unsent":
        status.reason = f"MONIT has confirmed {last.confirmed if last else 0:,} of {summary.rows:,} rows"
    elif status.state == "changed":
        status.reason = "changed since it was sent to MONIT; it is sent again only on request"


def _add_readiness(status: DayStatus, finder: Finder, pipeline: Pipeline) -> None:
    inputs, status.missing = finder.survey(pipeline.needs(finder.settings, status.day), status.day)
    status.failure = standing_failure(status.folder, inputs)
    if status.state == "ready" and (status.missing or status.failure):
        status.state = "waiting" if status.missing else "failed"
    status.reason = "; ".join(filter(None, [status.reason, *status.missing.values(), status.failure]))
