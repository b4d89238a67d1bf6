"""What may take a published day's place."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date

from cmspop.archive.folders import Input, Inputs
from cmspop.archive.formats import is_splittable, without_codec
from cmspop.daily.accounting import Counts
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.errors import CmspopError, DataError
from cmspop.settings import Settings

_FORCE = "use `--force` (the DAG's `force`)"
_ADVICE = f"{_FORCE} to replace it"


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


def find_losses(old: PublishedDay, inputs: Inputs, streams: Mapping[str, Counts]) -> list[DataError]:
    """The end of a folder, or of a file with no trailer, can be missed only by comparing with an earlier run."""
    if not (summary := old.summary()):
        return []
    losses = []
    for name, now in inputs.items():
        if not (then := summary.inputs.get(name)):
            continue
        if name == "replicas" and then.taken and now.taken and now.taken < then.taken:
            losses.append(DataError(f"{then.folder} is no longer complete, and only an older snapshot is: {_FORCE}"))
        elif then.is_at(now.folder) and not _is_compacted(then, now, summary.streams.get(name), streams.get(name)):
            losses += list(_lost_files(then, now))[:1]
    return losses


def _is_compacted(then: Input, now: Input, before: Counts | None, after: Counts | None) -> bool:
    """It has just as many records in other files, or all its files were written anew and hold no fewer."""
    is_rewritten = len(then.changed_in(now)) == len(now.files)
    if not (before and after):
        return is_rewritten
    return after.records == before.records or (is_rewritten and after.records > before.records)


def _lost_files(then: Input, now: Input) -> Iterator[DataError]:
    """A file that was renamed, moved or compressed otherwise is not lost."""
    before, after = then.by_name(), now.by_name()
    added = [file for name, file in after.items() if name not in before]
    stems, sizes = {without_codec(file.name) for file in added}, {file.size for file in added}
    for name, file in before.items():
        if name in after:
            is_lost, how = is_splittable(name) and after[name].size < file.size, "has shrunk"
        else:
            is_lost, how = file.size > 0 and without_codec(file.name) not in stems and file.size not in sizes, "is gone"
        if is_lost:
            path = f"{now.folder}/{name}"
            yield DataError(f"{path} {how} since the day was counted: restore it, or {_FORCE}", path)
