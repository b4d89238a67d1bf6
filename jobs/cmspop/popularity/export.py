"""The daily table as CSV, published with its summary."""

from datetime import date

import polars as pl

from cmspop import stored
from cmspop.archive.folders import Inputs
from cmspop.days import midnight_ms
from cmspop.pipelines import POPULARITY
from cmspop.popularity.guard import check_replaceable
from cmspop.popularity.layout import READS
from cmspop.popularity.site_mapping import MappedDay
from cmspop.publishing import publish
from cmspop.settings import Settings
from cmspop.sources.values import millionths_as_text
from cmspop.spark.output import in_one_task, write_csv, write_parquet
from cmspop.summary import SUMMARY, Summary, csv_parts, read_summary


def daily_table(rows: pl.DataFrame, day: date) -> pl.DataFrame:
    name_parts = pl.col("dataset").str.splitn("/", 4)
    return rows.sort(-pl.col("accesses"), "stream", "site", "dataset").select(
        site_name="site",
        dataset_name="dataset",
        nacc="accesses",
        distinct_users="users",
        stream="stream",
        timestamp=midnight_ms(day),
        site_tier=pl.col("site").str.splitn("_", 2).struct[0],
        cpu_time=millionths_as_text(pl.col("cpu")).fill_null("-1"),
        primds=name_parts.struct[1],
        procds=name_parts.struct[2],
        tier=name_parts.struct[3],
    )


def export(settings: Settings, day: date, mapped: MappedDay, inputs: Inputs, force: bool) -> Summary:
    folder = POPULARITY.folder(settings, day)

    def check() -> None:
        if not force:
            check_replaceable(folder, mapped.counts, settings.inst)

    with publish(folder, check) as draft:
        rows, digest = in_one_task(lambda table: write_csv(daily_table(table, day), draft), mapped.rows.gathered())
        write_parquet(mapped.reads, f"{draft}/{READS}")
        old = read_summary(folder)
        summary = Summary(
            day=day,
            inst=settings.inst,
            streams=mapped.counts,
            inputs=inputs,
            rows=rows,
            digest=digest,
            replaces_cmsspark=old.replaces_cmsspark if old else bool(csv_parts(folder)),
        )
        stored.save(f"{draft}/{SUMMARY}", summary)
    return summary
