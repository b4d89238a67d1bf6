"""Asking all services at once, and combining their answers with what is already known."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain, pairwise

from cmspop.clients.retries import with_retries
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.derived import input_events
from cmspop.tasks.documents import UPDATE_REQUIRED, WAITING_FOR, Document, Fields, batches, is_task, known
from cmspop.tasks.enrichment.ami import AMI
from cmspop.tasks.enrichment.archive import ARCHIVE
from cmspop.tasks.enrichment.rucio import RUCIO
from cmspop.tasks.enrichment.service import Ask, Service

SERVICES = (RUCIO, AMI, ARCHIVE)
FAILURES_BEFORE_GIVING_UP = 4
Answers = dict[tuple[str, str], Fields]
"""By the service's name and the question."""


class _RequestQueue:
    """The requests to one service. It is given up after several failures in a row, so time-outs do not add up."""

    def __init__(self, service: Service, ask: Ask, pool: ThreadPoolExecutor) -> None:
        self.service, self._ask, self._pool = service, ask, pool
        self.failure: str | None = None
        self._failures_in_a_row = 0

    def send(self, documents: Iterable[Fields]) -> list[Future[Answers]]:
        questions = sorted(set(filter(None, map(self.service.question, documents))))
        return [
            self._pool.submit(self._request, some) for some in batches(questions, self.service.questions_per_request)
        ]

    def _request(self, questions: list[str]) -> Answers:
        if self._is_given_up:
            return {}
        try:
            answers = with_retries(
                lambda: self._ask_once(questions),
                lambda error: isinstance(error, Exception) and not self._is_given_up,
                attempts=2,
            )
        except Exception as error:  # However a service fails, the documents are kept and wait for it.
            self.failure = self.failure or f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
            return {}
        return {(self.service.name, question): answer for question, answer in answers.items()}

    @property
    def _is_given_up(self) -> bool:
        return self._failures_in_a_row >= FAILURES_BEFORE_GIVING_UP

    def _ask_once(self, questions: list[str]) -> Mapping[str, Fields]:
        try:
            answers = self._ask(questions)
        except Exception:
            self._failures_in_a_row += 1
            raise
        self._failures_in_a_row = 0
        return answers


class Enricher:
    def __init__(self, queues: list[_RequestQueue]) -> None:
        self._queues = queues

    @property
    def configured(self) -> list[str]:
        return [queue.service.name for queue in self._queues]

    @property
    def failures(self) -> dict[str, str]:
        return {queue.service.name: queue.failure for queue in self._queues if queue.failure}

    def answered(self, work: Iterable[list[Document]]) -> Iterator[tuple[list[Document], Answers]]:
        """Each batch with its answers. Requests for the next batch run while the caller writes this one."""
        asked = ((documents, self._send(documents)) for documents in chain(work, [[]]))
        for (documents, requests), _next in pairwise(asked):
            yield documents, {key: answer for request in requests for key, answer in request.result().items()}

    def _send(self, documents: list[Document]) -> list[Future[Answers]]:
        requests = []
        for queue in self._queues:
            requests += queue.send(
                fields for _, fields in documents if queue.service.name in fields.get(WAITING_FOR, ())
            )
        return requests


@contextmanager
def open_enricher(settings: TasksSettings) -> Iterator[Enricher]:
    with ExitStack() as stack:
        queues = []
        for service in SERVICES:
            if getattr(settings, service.setting):
                ask = stack.enter_context(service.connect(settings))
                pool = ThreadPoolExecutor(settings.connections, thread_name_prefix=service.name)
                stack.callback(pool.shutdown, cancel_futures=True)
                queues.append(_RequestQueue(service, ask, pool))
        yield Enricher(queues)


def waiting_for_all(document: Document) -> Document:
    waiting = [service.name for service in SERVICES if service.question(document.fields)]
    return document._replace(fields=document.fields | {WAITING_FOR: waiting})


def with_known_values(fresh: Fields, stored: Fields | None) -> Fields:
    """A document from the database, with what the services said earlier in answer to the same questions."""
    if stored is None:
        return fresh
    unchanged = (service for service in SERVICES if service.is_about_the_same(fresh, stored))
    return fresh | {field: stored[field] for service in unchanged for field in service.fields if field in stored}


def with_answers(document: Fields, answers: Mapping[tuple[str, str], Fields]) -> Fields:
    """An answer adds or replaces values, and never removes one."""
    revised, waiting = dict(document), set(document.get(WAITING_FOR, ()))
    for service in SERVICES:
        if (answer := answers.get((service.name, service.question(document) or ""))) is not None:
            service.apply_answer(revised, answer)
            waiting.discard(service.name)
    if is_task(revised):
        revised["input_events"] = input_events(revised)
    return known(revised | {UPDATE_REQUIRED: bool(waiting), WAITING_FOR: sorted(waiting) or None})
