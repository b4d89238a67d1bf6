"""Publishing a day of a daily pipeline, which is never replaced by a lesser one by accident."""

from contextlib import AbstractContextManager
from datetime import date

from cmspop.daily.pipeline import POPULARITY, Pipeline
from cmspop.daily.summary import SUMMARY, Summary, csv_parts, read_summary
from cmspop.errors import CmspopError
from cmspop.settings import STREAMS, Settings
from cmspop.storage import LOCAL, records
from cmspop.storage.publishing import publish

_ADVICE = "use `--force` (the DAG's `force`) to replace it"


def check_replaceable(settings: Settings, pipeline: Pipeline, day: date) -> None:
    folder = pipeline.folder(settings, day)
    try:
        old = read_summary(folder)
    except CmspopError as unreadable:
        raise CmspopError(f"{unreadable}; {_ADVICE}") from None
    if old:
        old_streams, old_inst = set(old.streams), old.inst
    elif parts := csv_parts(folder):  # CMSSpark's, which had every stream that there was.
        if parts[0].name.endswith((".gz", ".avro")):
            raise CmspopError(f"{folder} holds {parts[0].name}, which is not an output of this job: check `--fout`")
        old_streams, old_inst = {name for name in STREAMS if day <= settings.retired.get(name, day)}, "global"
    else:
        return
    if pipeline is POPULARITY and (lost := old_streams - set(settings.streams_on(day))):
        raise CmspopError(f"{folder} holds {', '.join(sorted(lost))}, which this run would drop: {_ADVICE}")
    if old_inst != settings.inst:
        raise CmspopError(f"{folder} was made with the DBS instance {old_inst}, not {settings.inst}: {_ADVICE}")


def publish_day(
    settings: Settings, pipeline: Pipeline, day: date, force: bool, table: str | None = None
) -> AbstractContextManager[str]:
    def check() -> None:
        if not force:
            check_replaceable(settings, pipeline, day)

    return publish(LOCAL, pipeline.folder(settings, day, table), check)


def save_summary(draft: str, summary: Summary) -> None:
    if not csv_parts(draft):
        raise CmspopError(f"what Spark wrote to {draft} is not there: on a cluster, the output must be a shared path")
    records.save(LOCAL, f"{draft}/{SUMMARY}", summary)
