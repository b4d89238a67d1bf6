"""A day's finished HTCondor jobs, summed five ways, and the datasets that they read as pile-up."""

import polars as pl

from cmspop.condor import tables
from cmspop.daily.accounting import account
from cmspop.daily.pipeline import Draft, Written
from cmspop.sources import dbs
from cmspop.spark.output import in_one_task, write_csv
from cmspop.spark.table import combine


def sum_finished_jobs(draft: Draft) -> Written:
    reports, day, folders, storage = draft.inputs["condor"], draft.day, draft.folders, draft.settings.storage

    def write(sums: pl.DataFrame, catalogue: pl.DataFrame) -> Written:
        jobs = sums.filter(outcome="counted").join(catalogue, "dataset", "left")
        outcomes = sums.group_by("outcome", "note").agg(pl.col("records").sum()).rows()
        counts = account("condor", reports.folder, outcomes, tables.counted_with(jobs))
        written = [write_csv(storage, tables.table(jobs, name, day), folder) for name, folder in folders.items()]
        return Written(written, {"condor": counts})

    sums = combine(tables.sum_jobs, tables.read_reports(draft.spark, reports, day).by("key"))
    return in_one_task(write, sums.gathered(), dbs.eras_and_releases(draft.spark, draft.inputs))
