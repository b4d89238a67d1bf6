"""Running a pipeline over days. The command, the DAG and the demo all come here."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from cmspop import progress
from cmspop.archive.finder import Finder
from cmspop.archive.folders import Inputs
from cmspop.daily.failures import forget_failures, noting_failures
from cmspop.daily.pipeline import Draft, Pipeline, Written
from cmspop.daily.published import PublishedDay
from cmspop.daily.replacing import check_replaceable, find_losses
from cmspop.daily.summary import SUMMARY, Summary
from cmspop.days import describe_days
from cmspop.errors import CmspopError, DataError, as_cmspop_error, raise_damage
from cmspop.settings import Settings
from cmspop.storage import records
from cmspop.storage.publishing import publish

if TYPE_CHECKING:
    from cmspop.spark.context import Spark

Outcome = tuple[date, Summary | CmspopError]


def run_days(settings: Settings, pipeline: Pipeline, days: Sequence[date], force: bool = False) -> Iterator[Outcome]:
    """Yields each day with its summary, or with the reason why it failed. One day's failure does not stop the rest."""
    finder, ready = Finder(settings), {}
    for day in days:
        try:
            PublishedDay.of(settings, pipeline, day).recover()
            inputs = finder.find(pipeline.needs(settings, day), day)
            check_replaceable(settings, pipeline, day, inputs, force)
            ready[day] = inputs
        except ConnectionError:
            raise  # Every other day would wait as long for the same answer.
        except (CmspopError, OSError) as error:
            yield day, as_cmspop_error(error)
    if ready:
        yield from _Run(settings, pipeline, force, finder).in_spark(ready)


def run_or_raise(settings: Settings, pipeline: Pipeline, days: Sequence[date], force: bool = False) -> None:
    for _, outcome in run_days(settings, pipeline, days, force):
        if isinstance(outcome, CmspopError):
            raise outcome


@dataclass(frozen=True)
class _Run:
    settings: Settings
    pipeline: Pipeline
    force: bool
    finder: Finder

    def in_spark(self, days: Mapping[date, Inputs]) -> Iterator[Outcome]:
        from cmspop.spark.context import DAYS_AT_ONCE
        from cmspop.spark.session import spark_session

        with (
            spark_session(self.settings, self.pipeline.name, days.values()) as spark,
            progress.step(f"Counting {describe_days(list(days))}") as report,
        ):
            pool = ThreadPoolExecutor(DAYS_AT_ONCE)
            try:
                for done, outcome in enumerate(pool.map(partial(self._attempt, spark), days, days.values()), 1):
                    report(done, len(days))
                    yield outcome
            finally:
                pool.shutdown(wait=False, cancel_futures=True)  # On Ctrl-C, stopping Spark ends the days under way.

    def _attempt(self, spark: "Spark", day: date, inputs: Inputs) -> Outcome:
        from cmspop.spark.session import spark_errors

        published = PublishedDay.of(self.settings, self.pipeline, day)

        def run(inputs: Inputs) -> Summary:
            with noting_failures(published, inputs), spark_errors():
                summary = self._publish(spark, day, inputs, published)
            forget_failures(published, inputs)
            return summary

        try:
            return day, self.finder.run_on(self.pipeline.needs(self.settings, day), day, inputs, run)
        except (CmspopError, OSError) as error:
            return day, as_cmspop_error(error)

    def _publish(self, spark: "Spark", day: date, inputs: Inputs, old: PublishedDay) -> Summary:
        """All tables are written before any is swapped in, and the first is swapped last."""
        settings, pipeline, storage = self.settings, self.pipeline, self.settings.storage
        check = partial(check_replaceable, settings, pipeline, day, inputs, self.force)
        with ExitStack() as stack:
            drafts = {name: stack.enter_context(publish(storage, path, check)) for name, path in old.folders.items()}
            written = self._write(Draft(spark, settings, day, inputs, drafts, pipeline.output(settings)), old)
            run = uuid.uuid4().hex
            new, summaries = PublishedDay(storage, pipeline, drafts), []
            for (table, draft), (rows, digest) in zip(drafts.items(), written.tables, strict=True):
                if not new.parts(table):
                    raise CmspopError(
                        f"what Spark wrote to {draft} is not there: on a cluster, the output must be a shared path"
                    )
                summary = Summary(
                    pipeline=pipeline.name,
                    day=day,
                    inst=settings.inst,
                    streams=written.streams,
                    replicas=written.replicas,
                    inputs=inputs,
                    rows=rows,
                    digest=digest,
                    sizes={file.name: file.size for file in new.files(table) if file.size and file.name[0] != "."},
                    run=run,
                    replaces_cmsspark=pipeline.is_sent and _descends_from_cmsspark(old),
                )
                records.save(storage, f"{draft}/{SUMMARY}", summary)
                summaries.append(summary)
        return summaries[0]

    def _write(self, draft: Draft, old: PublishedDay) -> Written:
        if self.force:
            return self.pipeline.job(draft)
        try:
            written = self.pipeline.job(draft)
        except DataError as damage:  # A lost file may be its cause.
            named = {cause.path for cause in damage.causes}
            raise_damage([damage, *(loss for loss in find_losses(old, draft.inputs, {}) if loss.path not in named)])
            raise
        raise_damage(find_losses(old, draft.inputs, written.streams))
        return written


def _descends_from_cmsspark(old: PublishedDay) -> bool:
    try:
        summary = old.summary()
    except CmspopError:
        return True  # There is no telling, and this way nothing is sent to MONIT twice unasked.
    return summary.replaces_cmsspark if summary else old.by_cmsspark
