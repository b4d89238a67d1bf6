"""Filling the catalogue: `sync` brings in a day's tasks, and `repair` completes what a service left open."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial

from cmspop.days import today
from cmspop.errors import CmspopError
from cmspop.progress import step
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.catalogue import open_catalogue
from cmspop.tasks.catalogue.interface import Catalogue, Share
from cmspop.tasks.database import open_database, read_documents, tasks_changed_on
from cmspop.tasks.documents import UPDATE_REQUIRED, WAITING_FOR, Document, Fields, batches, is_task
from cmspop.tasks.enrichment.enricher import (
    SERVICES,
    Answers,
    Enricher,
    open_enricher,
    waiting_for_all,
    with_answers,
    with_known_values,
)

log = logging.getLogger(__name__)

EVERYTHING = Share(remainder=0, parts=1)


@dataclass
class Outcome:
    tasks: int = 0
    outputs: int = 0
    changed: int = 0
    incomplete: int = 0
    waiting: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        return (
            f"{self.tasks:,} tasks and {self.outputs:,} output datasets: "
            f"{self.changed:,} documents written, {self.incomplete:,} incomplete"
        )


def sync(settings: TasksSettings, days: Sequence[date]) -> Outcome:
    """Index the tasks whose timestamp falls in one of the days, with their outputs."""
    with open_database(settings) as database:
        taskids = [taskid for day in days for taskid in tasks_changed_on(database, day)]
        with (
            open_enricher(settings) as enricher,
            open_catalogue(settings, "create") as catalogue,
            step(f"Indexing {len(taskids):,} tasks") as report,
        ):

            def work() -> Iterator[list[Document]]:
                done = 0
                for some in batches(taskids):
                    yield list(map(waiting_for_all, read_documents(database, some)))
                    report(done := done + len(some), len(taskids))

            outcome = _enrich(catalogue, enricher, work(), with_known_values)
    for service in SERVICES:
        if waiting := outcome.waiting[service.name]:
            cause = enricher.failures.get(service.name, "it refused some questions")
            if service.name not in enricher.configured:
                cause = f"the setting `tasks.{service.setting}` is not given"
            log.warning("%s documents wait for %s: %s", f"{waiting:,}", service.name, cause)
    return outcome


def repair(settings: TasksSettings, recheck: Share | None = None) -> Outcome:
    """Ask again for what incomplete documents lack, and for everything about the tasks in `recheck`.

    The outcome's `incomplete` counts the whole catalogue.
    """

    def to_ask(document: Document) -> Document:
        return waiting_for_all(document) if recheck and recheck.holds(document) else document

    with (
        open_catalogue(settings, "update") as catalogue,
        open_enricher(settings) as enricher,
        step("Completing documents"),
    ):
        due = catalogue.due(enricher.configured, recheck) if enricher.configured else ()
        # Answers go into the stored version, because a sync may have replaced the document since it was read.
        outcome = _enrich(catalogue, enricher, batches(map(to_ask, due)), lambda asked, stored: stored or asked)
        outcome.incomplete = catalogue.count_incomplete()
    if enricher.failures:
        causes = "; ".join(f"{name} did not answer ({failure})" for name, failure in enricher.failures.items())
        raise CmspopError(f"{causes}. What could be completed is saved: {outcome}")
    if outcome.incomplete:
        for service in SERVICES:
            if service.name not in enricher.configured:
                log.warning("%s was not asked: the setting `tasks.%s` is not given", service.name, service.setting)
    return outcome


def share_of(day: date, settings: TasksSettings) -> Share | None:
    """A different part of the catalogue each day, so that later deletions are seen within `recheck_days`."""
    if (today() - day).days > settings.recheck_days:
        return None  # A long backfill would go round the catalogue many times.
    return Share(day.toordinal() % settings.recheck_days, settings.recheck_days)


def _enrich(
    catalogue: Catalogue,
    enricher: Enricher,
    work: Iterable[list[Document]],
    starting_point: Callable[[Fields, Fields | None], Fields],
) -> Outcome:
    def revise(answers: Answers, document: Fields, stored: Fields | None) -> Fields:
        return with_answers(starting_point(document, stored), answers)

    outcome = Outcome()
    for documents, answers in enricher.answered(work):
        for fields, changed in catalogue.update(documents, partial(revise, answers)):
            outcome.tasks += is_task(fields)
            outcome.outputs += not is_task(fields)
            outcome.changed += changed
            outcome.incomplete += fields[UPDATE_REQUIRED]
            outcome.waiting.update(fields.get(WAITING_FOR, ()))
    return outcome
