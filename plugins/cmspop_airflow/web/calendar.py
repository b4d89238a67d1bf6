"""Days by stream. A day's state is `cmspop.daily.status`'s; this only says which stream is the cause of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from cmspop.archive.finder import Source
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import published_days
from cmspop.daily.status import DayStatus, day_statuses
from cmspop.errors import CmspopError, describe_error
from cmspop.history.pipelines import PIPELINES
from cmspop.settings import Settings
from cmspop.settings.credentials import read_destination


@dataclass
class Survey:
    days: Sequence[date]
    statuses: dict[str, list[DayStatus]] = field(default_factory=dict)  # By pipeline, for the days that are due.
    problems: list[str] = field(default_factory=list)


class Cell(NamedTuple):
    status: DayStatus
    is_bystander: bool  # The day has its state because of another stream.
    flags: list[str]


def survey(settings: Settings, days: Sequence[date]) -> Survey:
    """A pipeline that cannot be read is reported, and does not hide the others."""
    found = Survey(days)
    try:
        if settings.credentials:
            read_destination(settings.credentials)
    except CmspopError as error:
        found.problems.append(f"Days that are shown as done may not have reached MONIT: {error}")
    for pipeline in PIPELINES:
        try:
            found.statuses[pipeline.name] = day_statuses(settings, pipeline, days)
        except (CmspopError, OSError) as error:
            found.problems.append(f"The days of {pipeline.dag_id} cannot be shown: {describe_error(error)}")
    return found


def row_sources(pipeline: Pipeline) -> Sequence[Source]:
    """Each stream has a row in the calendar. A pipeline with no stream has one for its first source."""
    return pipeline.streams or pipeline.sources[:1]


def stream_rows(settings: Settings, found: Survey) -> dict[str, list[Cell | None]]:
    """None where a day does without the stream, or is not due. A stream that no day uses has no row."""
    rows = {}
    for pipeline in PIPELINES:
        statuses = found.statuses.get(pipeline.name, [])
        for source in row_sources(pipeline):
            cells = {status.day: _cell(settings, pipeline, status, source) for status in statuses}
            rows[source.name] = [cells.get(day) for day in found.days]
    return {stream: cells for stream, cells in rows.items() if any(cells)}


def _cell(settings: Settings, pipeline: Pipeline, status: DayStatus, source: Source) -> Cell | None:
    needed = pipeline.needs(settings, status.day)
    if source.name not in status.counts and source not in needed:
        return None
    left_out = [each.name for each in needed if each.name not in status.counts] if status.state == "partial" else []
    causes = set(status.changed_inputs or left_out or status.missing) & {each.name for each in row_sources(pipeline)}
    flags = [flag.message for flag in status.flags if flag.stream == source.name]
    return Cell(status, bool(causes) and source.name not in causes, flags)


def newest_output(settings: Settings) -> date | None:
    newest = (next(published_days(settings, pipeline), None) for pipeline in PIPELINES)
    return max(filter(None, newest), default=None)
