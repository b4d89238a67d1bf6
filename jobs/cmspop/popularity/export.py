"""The daily table as CSV, with its side file."""

from datetime import date

import polars as pl

from cmspop.daily.pipeline import Draft, Written
from cmspop.days import midnight_ms
from cmspop.popularity.layout import READS
from cmspop.popularity.site_mapping import MappedDay
from cmspop.sources.values import millionths_as_text
from cmspop.spark.output import in_one_task, write_csv, write_parquet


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


def export(draft: Draft, mapped: MappedDay) -> Written:
    storage, day, folder = draft.settings.storage, draft.day, draft.folder
    table = in_one_task(lambda rows: write_csv(storage, daily_table(rows, day), folder), mapped.rows.gathered())
    write_parquet(storage, mapped.reads, f"{folder}/{READS}")
    return Written([table], mapped.counts)
