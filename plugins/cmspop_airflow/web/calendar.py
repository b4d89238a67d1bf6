"""Days by stream. A day's state is `cmspop.daily.status`'s; this only says which stream is the cause of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from cmspop.daily.pipeline import DBS_CONDOR, PHEDEX, PIPELINES, POPULARITY
from cmspop.daily.published import written_days
from cmspop.daily.status import DayStatus, day_statuses
from cmspop.errors import CmspopError, describe_error
from cmspop.monit.credentials import read_destination
from cmspop.settings import STREAMS, Settings

_ROWS = {POPULARITY.name: STREAMS, PHEDEX.name: ("replicas",), DBS_CONDOR.name: ("condor",)}


@dataclass
class Survey:
    statuses: dict[str, list[DayStatus]] = field(default_factory=dict)  # Of each pipeline that could be read.
    problems: list[str] = field(default_factory=list)


class Cell(NamedTuple):
    status: DayStatus
    is_bystander: bool  # The day has its state because of another stream.
    flags: list[str]


def survey(settings: Settings, days: Sequence[date]) -> Survey:
    """A pipeline that cannot be read is reported, and does not hide the others."""
    found, sending = Survey(), True
    try:
        if settings.credentials:
            read_destination(settings.credentials)
    except CmspopError as error:
        sending = False
        found.problems.append(f"Days that are shown as done may not have reached MONIT: {error}")
    for pipeline in PIPELINES:
        try:
            found.statuses[pipeline.name] = day_statuses(settings, pipeline, days, sending)
        except (CmspopError, OSError) as error:
            found.problems.append(f"The days of {pipeline.dag_id} cannot be shown: {describe_error(error)}")
    return found


def stream_rows(settings: Settings, found: Survey) -> dict[str, list[Cell | None]]:
    """None where a day does without the stream. A stream that no day uses has no row."""
    rows = {
        stream: [_cell(settings, status, stream) for status in statuses]
        for pipeline, statuses in found.statuses.items()
        for stream in _ROWS[pipeline]
    }
    return {stream: cells for stream, cells in rows.items() if any(cells)}


def _cell(settings: Settings, status: DayStatus, stream: str) -> Cell | None:
    if status.pipeline == POPULARITY.name and stream not in (status.counts or settings.streams_on(status.day)):
        return None
    causes = set(status.changed_inputs or status.missing) & set(_ROWS[status.pipeline])
    flags = [flag.message for flag in status.flags if flag.stream == stream]
    return Cell(status, bool(causes) and stream not in causes, flags)


def newest_output(settings: Settings) -> date | None:
    newest = (next(written_days(settings, pipeline), None) for pipeline in PIPELINES)
    return max(filter(None, newest), default=None)
