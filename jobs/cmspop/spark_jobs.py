"""Each daily pipeline's Spark job. Importing this imports PySpark, which takes a second."""

from collections.abc import Iterator, Mapping
from datetime import date

from cmspop.archive.folders import Inputs
from cmspop.condor import job as condor_job
from cmspop.phedex import daily as phedex_job
from cmspop.pipelines import PHEDEX, POPULARITY, Pipeline
from cmspop.popularity import job as popularity_job
from cmspop.settings import Settings
from cmspop.spark.daily import Outcome


def run_job(
    pipeline: Pipeline, settings: Settings, days: Mapping[date, Inputs], force: bool = False
) -> Iterator[Outcome]:
    if pipeline is POPULARITY:
        return popularity_job.run(settings, days, force)
    return phedex_job.run(settings, days) if pipeline is PHEDEX else condor_job.run(settings, days)
