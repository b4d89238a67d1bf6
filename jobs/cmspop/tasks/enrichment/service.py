"""What the enricher needs to know of a service."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.documents import Fields

Ask = Callable[[list[str]], Mapping[str, Fields]]
"""Answers questions, from any thread. A question stays open if the result lacks it or the call raises."""


@dataclass(frozen=True)
class Service:
    name: str
    setting: str
    """The service is asked only if this setting is given."""
    fields: tuple[str, ...]
    """The fields that it fills, which are kept while it does not answer."""
    questions_per_request: int
    question: Callable[[Fields], str | None]
    """What to ask about a document. None where the service has nothing to add."""
    connect: Callable[[TasksSettings], AbstractContextManager[Ask]]
    apply_answer: Callable[[Fields, Fields], None] = dict.update
    """Writes an answer into a document."""
    subject: Callable[[Fields], object] | None = None
    """Earlier answers are kept while this stays the same. By default it is the question."""

    def is_about_the_same(self, one: Fields, other: Fields) -> bool:
        subject = self.subject or self.question
        return subject(one) == subject(other)
