"""The demo's earlier days, counted in one Spark application because a DAG run for each would take minutes."""

from collections.abc import Sequence
from datetime import date

from cmspop.archive.finder import Finder
from cmspop.daily.pipeline import PIPELINES, POPULARITY
from cmspop.daily.running import run_job
from cmspop.errors import CmspopError
from cmspop.monit.credentials import read_destination
from cmspop.monit.delivery import send_day
from cmspop.settings import Settings
from cmspop.spark.session import spark_session


def count_history(settings: Settings, days: Sequence[date]) -> None:
    finder = Finder(settings)
    with spark_session(settings, "demo"):
        for pipeline in PIPELINES:
            inputs = {day: finder.find(pipeline.needs(settings, day), day) for day in days}
            for _, outcome in run_job(pipeline, settings, inputs):
                if isinstance(outcome, CmspopError):
                    raise outcome
    for day in days:
        send_day(POPULARITY.folder(settings, day), read_destination(settings.credentials))
