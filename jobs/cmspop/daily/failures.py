"""A note beside a day that failed on its data, so that `status` can say why and repair waits for new data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from cmspop.archive.folders import Inputs
from cmspop.daily.published import PublishedDay
from cmspop.errors import DataError
from cmspop.storage import records
from cmspop.storage.locks import lease
from cmspop.storage.publishing import hidden_sibling


class Failure(msgspec.Struct, frozen=True):
    message: str
    inputs: Inputs  # The failure stands until one of these changes.

    def stands_on(self, inputs: Inputs) -> bool:
        return all(name in inputs and old.has_same_files(inputs[name]) for name, old in self.inputs.items())


class _Note(records.Record, kw_only=True):
    format_version: int = 2
    failures: list[Failure] = []
    # Version 1 held one failure, in these two fields.
    message: str | msgspec.UnsetType = msgspec.UNSET
    inputs: Inputs | msgspec.UnsetType = msgspec.UNSET


def read_failures(day: PublishedDay) -> list[Failure]:
    try:
        note = records.load(day.storage, _path(day), _Note) or _Note()
    except DataError:
        return []  # The next run finds the failure again.
    return [Failure(note.message, note.inputs)] if note.message and note.inputs else note.failures


@contextmanager
def noting_failures(day: PublishedDay, inputs: Inputs) -> Iterator[None]:
    """Note the damage that the block finds in `inputs`. What other runs found in other inputs stays noted."""
    try:
        yield
    except DataError as error:
        found = [Failure(str(cause), _at_fault(day, cause, inputs)) for cause in error.causes]
        named = [failure.inputs.keys() for failure in found]
        _revise(day, lambda noted: [old for old in noted if old.inputs.keys() not in named] + found)
        raise


def forget_failures(day: PublishedDay, inputs: Inputs) -> None:
    """For a day that was made from `inputs`. The failure of a stream that it left out stays."""
    left_out = {stream.name for stream in day.pipeline.streams} - inputs.keys()
    if read_failures(day):
        _revise(day, lambda noted: [old for old in noted if old.inputs.keys() <= left_out])


def _at_fault(day: PublishedDay, error: DataError, inputs: Inputs) -> Inputs:
    """The one stream whose file is damaged. Any other failure may be mended by a change in any input."""
    for stream in day.pipeline.streams:
        if (used := inputs.get(stream.name)) and error.lies_in(used.folder):
            return {stream.name: used}
    return inputs


def _revise(day: PublishedDay, change: Callable[[list[Failure]], list[Failure]]) -> None:
    with lease(day.storage, f"{_path(day)}.lock"):  # The DAG's streams fail side by side.
        if failures := change(read_failures(day)):
            records.save(day.storage, _path(day), _Note(failures=failures))
        else:
            day.storage.remove(_path(day))


def _path(day: PublishedDay) -> str:
    return hidden_sibling(day.folder(), "failed.json")
