"""What the weekly reports wait for, in words: their last day. Earlier gaps are for the reports to state."""

from collections.abc import Sequence
from datetime import date

from cmspop.archive.catalogues import DBS_FILES
from cmspop.archive.finder import Finder
from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.history.pipelines import PIPELINES
from cmspop.phedex.pipeline import PHEDEX
from cmspop.settings import Settings


def missing_for_scrutiny(settings: Settings, day: date) -> str:
    no_dump = Finder(settings).survey([DBS_FILES], day).missing
    return "; ".join([*_not_done(settings, day, [PHEDEX, DBS_CONDOR]), *map(str, no_dump.values())])


def missing_for_cold(settings: Settings, day: date) -> str:
    finder = Finder(settings)
    return "; ".join(_not_done(settings, day, [each for each in PIPELINES if each.due_days(finder, [day])]))


def _not_done(settings: Settings, day: date, pipelines: Sequence[Pipeline]) -> list[str]:
    days = [PublishedDay.of(settings, pipeline, day) for pipeline in pipelines]
    return [f"{each.pipeline.dag_id} to write {each.folder()}" for each in days if not each.exists]
