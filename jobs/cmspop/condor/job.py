"""A day's finished HTCondor jobs, summed five ways, and the datasets that they read as pile-up."""

import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date

from msgspec.structs import replace
from pyspark.sql import DataFrame

from cmspop import stored
from cmspop.archive.folders import Inputs
from cmspop.condor import tables
from cmspop.pipelines import DBS_CONDOR
from cmspop.publishing import publish
from cmspop.settings import Settings
from cmspop.sources import dbs
from cmspop.spark.daily import Outcome, each_day
from cmspop.spark.session import spark_session
from cmspop.spark.shared_dumps import SharedDumps
from cmspop.spark.tables import write_csv
from cmspop.summary import SUMMARY, Summary, account


def run(settings: Settings, days: Mapping[date, Inputs]) -> Iterator[Outcome]:
    with spark_session(settings, "dbs-condor") as spark, SharedDumps(days.values()) as dumps:

        def summarise(day: date, inputs: Inputs) -> Summary:
            catalogue = dumps.table("eras", inputs, ["DATASETS"], lambda: dbs.eras_and_releases(spark, inputs))
            sums = tables.sum_jobs(tables.read_reports(spark, inputs["condor"], day), catalogue).persist()
            try:
                counts = account("condor", inputs["condor"].folder, tables.tally(sums))
                summary = Summary(
                    day=day, inst=settings.inst, streams={"condor": counts}, inputs=inputs, run=uuid.uuid4().hex
                )
                return _publish(settings, summary, sums)
            finally:
                sums.unpersist()

        yield from each_day(spark, settings, DBS_CONDOR, days, summarise)


def _publish(settings: Settings, summary: Summary, sums: DataFrame) -> Summary:
    """All tables are written before any is swapped in. The first is swapped last."""

    def write(name: str, draft: str) -> Summary:
        table = tables.pileup_table(sums, summary.day) if name == "pileup" else tables.by_key(sums, name, summary.day)
        rows, digest = write_csv(table, draft)
        stored.save(f"{draft}/{SUMMARY}", own := replace(summary, rows=rows, digest=digest))
        return own

    with ExitStack() as stack:
        folders = [DBS_CONDOR.folder(settings, summary.day, name) for name in DBS_CONDOR.tables]
        drafts = [stack.enter_context(publish(folder)) for folder in folders]
        with ThreadPoolExecutor() as pool:  # Each table ends in a single task, so one alone would leave cores idle.
            first, *_ = pool.map(write, DBS_CONDOR.tables, drafts)
    return first
