"""A note beside a day that failed on its data, so that `status` can say why and repair waits for new data."""

from collections.abc import Iterator
from contextlib import contextmanager

from cmspop.archive.folders import Inputs
from cmspop.errors import DataError
from cmspop.storage import LOCAL, records
from cmspop.storage.publishing import hidden_sibling


class Failure(records.Record):
    message: str
    inputs: Inputs


def _path(folder: str) -> str:
    return hidden_sibling(folder, "failed.json")


@contextmanager
def noting_failure(folder: str, inputs: Inputs) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        records.save(LOCAL, _path(folder), Failure(str(error), inputs))
        raise


def standing_failure(folder: str, inputs: Inputs) -> str | None:
    """Why the day failed, as long as the inputs that it failed on are still the ones it would read."""
    failure = records.load(LOCAL, _path(folder), Failure)
    return failure.message if failure and failure.inputs.items() <= inputs.items() else None


def forget_failure(folder: str) -> None:
    LOCAL.remove(_path(folder))
