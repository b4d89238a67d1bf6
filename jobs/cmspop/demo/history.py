"""The demo's earlier days, counted in one Spark application because a DAG run for each would take minutes."""

from collections.abc import Sequence
from datetime import date

from cmspop.archive.finder import Finder
from cmspop.daily.published import PublishedDay
from cmspop.daily.running import run_or_raise
from cmspop.history.pipelines import PIPELINES
from cmspop.monit.delivery import send_day
from cmspop.settings import Settings
from cmspop.settings.credentials import read_destination
from cmspop.spark.session import spark_session


def count_history(settings: Settings, days: Sequence[date]) -> None:
    with spark_session(settings, "demo"):
        for pipeline in PIPELINES:
            run_or_raise(settings, pipeline, pipeline.due_days(Finder(settings), days))
            for day in days if pipeline.is_sent else ():
                send_day(PublishedDay.of(settings, pipeline, day), read_destination(settings.credentials))
