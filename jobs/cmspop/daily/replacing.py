"""What may take a published day's place."""

from collections.abc import Collection
from datetime import date

from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.errors import CmspopError
from cmspop.settings import Settings

_ADVICE = "use `--force` (the DAG's `force`) to replace it"


def check_replaceable(settings: Settings, pipeline: Pipeline, day: date, inputs: Collection[str], force: bool) -> None:
    """Never another job's files, and without `force` never a day that holds more than the new one would."""
    old = PublishedDay.of(settings, pipeline, day)
    for table in pipeline.tables:
        try:
            foreign = old.foreign_content(table)
        except CmspopError as unreadable:
            if not (foreign := old.foreign_file(table)) and not force:
                raise CmspopError(f"{unreadable}; {_ADVICE}") from None
        if foreign:
            raise CmspopError(
                f"{old.folder(table.name)} holds {foreign}, which is not an output of this job: choose another `--fout`"
            )
    if force:
        return
    if summary := old.summary():
        old_streams, old_inst = set(summary.streams), summary.inst
    elif old.exists:  # CMSSpark's day had every stream that there was.
        old_streams = {each.name for each in pipeline.streams if day <= settings.retired.get(each.name, day)}
        old_inst = "global"
    else:
        return
    if lost := old_streams.difference(inputs):
        raise CmspopError(f"{old.folder()} holds {', '.join(sorted(lost))}, which this run would drop: {_ADVICE}")
    if old_inst != settings.inst:
        raise CmspopError(f"{old.folder()} was made with the DBS instance {old_inst}, not {settings.inst}: {_ADVICE}")
