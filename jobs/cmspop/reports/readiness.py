"""What the weekly reports wait for, in words: their last day. Earlier gaps are for the reports to state."""

from collections.abc import Sequence
from datetime import date

from cmspop.archive.finder import Finder
from cmspop.daily.pipeline import DBS_CONDOR, PHEDEX, PIPELINES, Pipeline
from cmspop.daily.summary import csv_parts
from cmspop.settings import Settings


def missing_for_scrutiny(settings: Settings, day: date) -> str:
    _, no_dump = Finder(settings).survey(["dbs_files"], day)
    return "; ".join([*_not_done(settings, day, [PHEDEX, DBS_CONDOR]), *no_dump.values()])


def missing_for_cold(settings: Settings, day: date) -> str:
    return "; ".join(_not_done(settings, day, PIPELINES))


def _not_done(settings: Settings, day: date, pipelines: Sequence[Pipeline]) -> list[str]:
    folders = {pipeline.dag_id: pipeline.folder(settings, day) for pipeline in pipelines}
    return [f"{dag_id} to write {folder}" for dag_id, folder in folders.items() if not csv_parts(folder)]
