"""Running a daily pipeline's Spark job over days, where one day's failure does not stop the rest."""

from collections.abc import Iterator, Mapping
from datetime import date

from cmspop import progress
from cmspop.archive.folders import Inputs
from cmspop.condor import job as condor_job
from cmspop.errors import CmspopError, describe_error
from cmspop.failures import forget_failure, noting_failure
from cmspop.phedex import daily as phedex_job
from cmspop.pipelines import DBS_CONDOR, PHEDEX, POPULARITY, Pipeline
from cmspop.popularity import job as popularity_job
from cmspop.settings import Settings
from cmspop.spark.session import spark_errors, spark_session
from cmspop.summary import Summary

_JOBS = {POPULARITY: popularity_job.make_day, PHEDEX: phedex_job.make_day, DBS_CONDOR: condor_job.make_day}


def run_job(
    pipeline: Pipeline, settings: Settings, days: Mapping[date, Inputs], force: bool = False
) -> Iterator[tuple[date, Summary | CmspopError]]:
    make_day = _JOBS[pipeline]
    with spark_session(settings, pipeline.name, days.values()) as spark:
        for number, (day, inputs) in enumerate(days.items(), 1):
            folder = pipeline.folder(settings, day)
            try:
                with (
                    progress.step(f"Counting {day} (day {number} of {len(days)})"),
                    noting_failure(folder, inputs),
                    spark_errors(),
                ):
                    summary = make_day(spark, settings, day, inputs, force)
            except CmspopError as error:
                yield day, error
            except OSError as error:
                yield day, CmspopError(describe_error(error))
            else:
                forget_failure(folder)
                yield day, summary
