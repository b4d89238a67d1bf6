"""A day's finished HTCondor jobs, summed five ways, and the datasets that any report names."""

import polars as pl

from cmspop.condor import tables
from cmspop.condor.layout import SIGNS
from cmspop.daily.accounting import account
from cmspop.daily.pipeline import Draft, Written
from cmspop.sources import dbs
from cmspop.spark.frames import combine
from cmspop.spark.output import in_one_task, write_csv, write_parquet


def sum_finished_jobs(draft: Draft) -> Written:
    reports, day, folders, storage = draft.inputs["condor"], draft.day, draft.folders, draft.settings.storage

    def write(sums: pl.DataFrame, signs: pl.DataFrame, catalogue: pl.DataFrame) -> Written:
        jobs = sums.filter(outcome="counted").join(catalogue, "dataset", "left")
        outcomes = sums.group_by("outcome", "note").agg(pl.col("records").sum()).rows()
        counts = account("condor", reports.folder, outcomes, tables.counted_with(jobs))
        counts.records_with = tables.records_with(signs)
        write_parquet(storage, tables.signs_table(signs, jobs), f"{folders['dataset']}/{SIGNS}")
        written = [write_csv(storage, tables.table(jobs, name, day), folder) for name, folder in folders.items()]
        return Written(written, {"condor": counts})

    by_job = tables.read_reports(draft.spark, reports, day).by("key")
    sums, signs = (combine(add_up, by_job).gathered() for add_up in (tables.sum_jobs, tables.sum_signs))
    return in_one_task(write, sums, signs, dbs.eras_and_releases(draft.spark, draft.inputs))
