"""Running a daily pipeline's Spark job over days, where one day's failure does not stop the rest."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date

from cmspop import progress
from cmspop.archive.folders import Inputs
from cmspop.condor import job as condor_job
from cmspop.daily.failures import forget_failure, noting_failure
from cmspop.daily.pipeline import DBS_CONDOR, PHEDEX, POPULARITY, Pipeline
from cmspop.daily.summary import Summary
from cmspop.days import describe_days
from cmspop.errors import CmspopError, describe_error
from cmspop.phedex import daily as phedex_job
from cmspop.popularity import job as popularity_job
from cmspop.settings import Settings
from cmspop.spark.context import DAYS_AT_ONCE
from cmspop.spark.session import spark_errors, spark_session

_JOBS = {POPULARITY: popularity_job.make_day, PHEDEX: phedex_job.make_day, DBS_CONDOR: condor_job.make_day}


def run_job(
    pipeline: Pipeline, settings: Settings, days: Mapping[date, Inputs], force: bool = False
) -> Iterator[tuple[date, Summary | CmspopError]]:
    """Yields each day, in order, with its summary or the reason why it failed."""

    def attempt(day: date) -> Summary | CmspopError:
        folder = pipeline.folder(settings, day)
        try:
            with noting_failure(folder, days[day]), spark_errors():
                summary = _JOBS[pipeline](spark, settings, day, days[day], force)
            forget_failure(folder)
        except CmspopError as error:
            return error
        except OSError as error:
            return CmspopError(describe_error(error))
        return summary

    with (
        spark_session(settings, pipeline.name, days.values()) as spark,
        progress.step(f"Counting {describe_days(list(days))}") as report,
    ):
        pool = ThreadPoolExecutor(DAYS_AT_ONCE)
        try:
            for done, outcome in enumerate(zip(days, pool.map(attempt, days), strict=True), 1):
                report(done, len(days))
                yield outcome
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # On Ctrl-C, stopping Spark ends the days under way.
