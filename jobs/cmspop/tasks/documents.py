"""The two kinds of document, `task` and `output_dataset`, and where each is kept."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from cmspop.errors import CmspopError

T = TypeVar("T")
Fields = dict[str, Any]

FORMAT_VERSION = 1
PRODUCTION, ANALYSIS = INDICES = ("production_tasks", "analysis_tasks")
TASK, OUTPUT = "task", "output_dataset"
UPDATE_REQUIRED, WAITING_FOR = "_update_required", "_waiting_for"
BATCH_SIZE = 500  # Oracle takes at most 1,000 values in one IN list.


class Document(NamedTuple):
    index_name: str
    fields: Fields

    @property
    def taskid(self) -> int:
        return int(self.fields["taskid"])

    @property
    def id(self) -> str:
        """An output's id holds its task's, as two tasks may write to one dataset."""
        return str(self.taskid) if is_task(self.fields) else f"{self.taskid}_{self.fields['datasetname']}"


def task_document(index: str, fields: Fields) -> Document:
    return Document(index, known(fields) | {"relation": {"name": TASK}})


def output_document(task: Document, fields: Fields) -> Document:
    relation = {"name": OUTPUT, "parent": task.id}
    return Document(task.index_name, known(fields) | {"taskid": task.taskid, "relation": relation})


def is_task(fields: Fields) -> bool:
    return bool(fields["relation"]["name"] == TASK)


def known(fields: Fields) -> Fields:
    """An unknown value is left out, never stored as null."""
    return {name: value for name, value in fields.items() if value is not None}


def check_format(version: object, where: str) -> None:
    if not isinstance(version, int):
        raise CmspopError(f"{where} was not written by `cmspop tasks`: it has no format version")
    if version > FORMAT_VERSION:
        raise CmspopError(f"{where} has format {version}, and this cmspop knows only {FORMAT_VERSION}: upgrade cmspop")


def batches(items: Iterable[T], size: int = BATCH_SIZE) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
