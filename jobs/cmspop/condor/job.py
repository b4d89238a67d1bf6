"""A day's finished HTCondor jobs, summed five ways, and the datasets that they read as pile-up."""

import uuid
from contextlib import ExitStack
from datetime import date

import polars as pl
from msgspec.structs import replace

from cmspop.archive.folders import Inputs
from cmspop.condor import tables
from cmspop.daily.pipeline import DBS_CONDOR
from cmspop.daily.replacing import publish_day, save_summary
from cmspop.daily.summary import Counts, Summary, account
from cmspop.settings import Settings
from cmspop.sources import dbs
from cmspop.spark.context import Spark
from cmspop.spark.output import in_one_task, write_csv
from cmspop.spark.table import combine


def make_day(spark: Spark, settings: Settings, day: date, inputs: Inputs, force: bool) -> Summary:
    """All tables are written before any is swapped in, and the first is swapped last."""
    folder = inputs["condor"].folder
    sums = combine(tables.sum_jobs, tables.read_reports(spark, inputs["condor"], day).by("key"))
    with ExitStack() as stack:
        drafts = {
            name: stack.enter_context(publish_day(settings, DBS_CONDOR, day, force, name)) for name in DBS_CONDOR.tables
        }

        def write(sums: pl.DataFrame, catalogue: pl.DataFrame) -> tuple[Counts, list[tuple[int, str]]]:
            jobs = sums.filter(outcome="counted").join(catalogue, "dataset", "left")
            fates = sums.group_by("outcome", "note").agg(pl.col("records").sum()).rows()
            counts = account("condor", folder, fates, tables.counted_with(jobs))
            return counts, [write_csv(tables.table(jobs, name, day), draft) for name, draft in drafts.items()]

        counts, written = in_one_task(write, sums.gathered(), dbs.eras_and_releases(spark, inputs))
        common = Summary(day=day, inst=settings.inst, streams={"condor": counts}, inputs=inputs, run=uuid.uuid4().hex)
        summaries = [replace(common, rows=rows, digest=digest) for rows, digest in written]
        for draft, summary in zip(drafts.values(), summaries, strict=True):
            save_summary(draft, summary)
    return summaries[0]
