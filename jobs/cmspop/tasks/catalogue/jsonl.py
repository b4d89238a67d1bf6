"""The catalogue as a file with one document a line.

A run works on a copy in a temporary SQLite database, so memory does not grow with the file, and then replaces
the file in one step. Lines are in the order of their tasks, so the same documents always make the same file.
"""

import codecs
import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import msgspec

from cmspop.errors import CmspopError, writing
from cmspop.storage.locks import local_lock
from cmspop.tasks.catalogue.interface import (
    CAMPAIGN_FIELDS,
    SEARCHED_IN_PART,
    SEARCHED_WHOLE,
    Mode,
    Revise,
    Share,
    Written,
)
from cmspop.tasks.documents import FORMAT_VERSION, UPDATE_REQUIRED, WAITING_FOR, Document, Fields, check_format, is_task

_INDEX, _FORMAT = "_index", "_format"


@contextmanager
def open_file(path: Path, mode: Mode) -> Iterator["LinesFile"]:
    if mode != "create" and not path.exists():
        raise CmspopError(f"the catalogue {path} does not exist: run `cmspop tasks sync` first")
    path = path.resolve()
    with ExitStack() as stack:
        if mode != "read":
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(local_lock(path))
        try:
            catalogue = LinesFile(stack.enter_context(closing(sqlite3.connect(""))))
            if path.exists():
                catalogue.load(path)
            yield catalogue
            if catalogue.changed or not path.exists():
                catalogue.save(path)
        except sqlite3.Error as error:
            raise CmspopError(f"the working copy of {path} in the temporary folder failed: {error}") from None


class LinesFile:
    def __init__(self, copy: sqlite3.Connection) -> None:
        self._copy = copy
        self.changed = False
        copy.execute("CREATE TABLE document (taskid INTEGER, id TEXT, line BLOB, PRIMARY KEY (taskid, id))")

    def load(self, path: Path) -> None:
        with path.open("rb") as file:
            for number, raw in enumerate(file, 1):
                if not (line := raw.removeprefix(codecs.BOM_UTF8).strip()):
                    continue
                try:
                    fields = msgspec.json.decode(line, type=dict)
                    check_format(fields.get(_FORMAT), f"line {number} of {path}")
                    self._put(Document(fields[_INDEX], fields), line)
                except (msgspec.DecodeError, KeyError, TypeError, ValueError) as error:
                    raise CmspopError(f"line {number} of {path} is not a document: {error}") from None

    def save(self, path: Path) -> None:
        draft = path.with_name(f".{path.name}.new")
        try:
            with writing(path), draft.open("wb") as file:
                file.writelines(line + b"\n" for line in self._lines())
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def update(self, documents: list[Document], revise: Revise) -> list[Written]:
        written = []
        for document in documents:
            stored = next(self._documents("taskid = ? AND id = ?", document.taskid, document.id), None)
            fields = revise(document.fields, stored.fields if stored else None)
            changed = stored != (document.index_name, fields)
            if changed:
                line = fields | {_INDEX: document.index_name, _FORMAT: FORMAT_VERSION}
                self._put(document, msgspec.json.encode(line, order="sorted"))
                self.changed = True
            written.append(Written(fields, changed))
        return written

    def due(self, services: Sequence[str], share: Share | None) -> Iterator[Document]:
        for document in self._documents():
            waiting = any(service in services for service in document.fields.get(WAITING_FOR, ()))
            if waiting or (share and share.holds(document)):
                yield document

    def count_incomplete(self) -> int:
        return sum(fields[UPDATE_REQUIRED] for _, fields in self._documents())

    def tasks_with(self, field: str, values: Sequence[int]) -> Iterator[Fields]:
        wanted = set(values)
        return (fields for _, fields in self._documents() if is_task(fields) and fields[field] in wanted)

    def campaign(self, name: str, fields: Sequence[str]) -> Iterator[Fields]:
        for task, outputs in self._families():
            if name.lower() in _lower_values(task, CAMPAIGN_FIELDS):
                yield from (task, *outputs)

    def outputs_of(self, taskids: Sequence[int]) -> Iterator[Fields]:
        family = (fields for taskid in taskids for _, fields in self._documents("taskid = ?", taskid))
        return (fields for fields in family if not is_task(fields))

    def search(self, words: Sequence[str], limit: int) -> tuple[list[Fields], int]:
        found: list[Fields] = []
        total = 0
        for task, outputs in self._families():
            names = [output["datasetname"].lower() for output in outputs]
            text = "\n".join([*_lower_values(task, SEARCHED_IN_PART), *names])
            if all(word in text or word in _lower_values(task, SEARCHED_WHOLE) for word in map(str.lower, words)):
                found.append(task)
                del found[:-limit]
                total += 1
        return found[::-1], total

    def _put(self, document: Document, line: bytes) -> None:
        # In place, so that a scan under way meets each document once.
        upsert = "INSERT INTO document VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET line = excluded.line"
        self._copy.execute(upsert, (document.taskid, document.id, line))

    def _lines(self, condition: str = "TRUE", *values: object) -> Iterator[bytes]:
        query = f"SELECT line FROM document WHERE {condition} ORDER BY taskid, id"
        return map(itemgetter(0), self._copy.execute(query, values))

    def _documents(self, condition: str = "TRUE", *values: object) -> Iterator[Document]:
        for fields in map(msgspec.json.decode, self._lines(condition, *values)):
            del fields[_FORMAT]
            yield Document(fields.pop(_INDEX), fields)

    def _families(self) -> Iterator[tuple[Fields, list[Fields]]]:
        for _, family in groupby((fields for _, fields in self._documents()), itemgetter("taskid")):
            first, *outputs = family
            if is_task(first):
                yield first, outputs


def _lower_values(task: Fields, names: Sequence[str]) -> list[str]:
    values = (task[name] for name in names if name in task)
    return [str(item).lower() for value in values for item in (value if isinstance(value, list) else [value])]
