"""The daily table as CSV, with its side files."""

from datetime import date

import polars as pl

from cmspop.daily.pipeline import Draft, Written
from cmspop.days import midnight_ms
from cmspop.popularity.layout import READS, people_file
from cmspop.popularity.site_mapping import MappedDay
from cmspop.sources.values import millionths_as_text
from cmspop.spark.output import in_one_task, write_csv, write_parquet


def daily_table(rows: pl.DataFrame, day: date) -> pl.DataFrame:
    name_parts = pl.col("dataset").str.splitn("/", 4)
    return rows.select(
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


def export(draft: Draft, mapped: MappedDay, key_id: str) -> Written:
    storage, day, folder = draft.settings.storage, draft.day, draft.folder

    def write(rows: pl.DataFrame) -> tuple[int, str]:
        rows = rows.sort(-pl.col("accesses"), "stream", "site", "dataset")
        people = rows.drop_nulls("people").select(pl.col("stream").cast(pl.String), "site", "dataset", users="people")
        write_parquet(storage, people, f"{folder}/{people_file(key_id)}", private=True)
        return write_csv(storage, daily_table(rows.drop("people").drop_nulls("accesses"), day), folder)

    table = in_one_task(write, mapped.rows.gathered())
    write_parquet(storage, mapped.reads, f"{folder}/{READS}")
    return Written([table], mapped.counts)
