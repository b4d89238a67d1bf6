"""The daily table as CSV, with its side files."""

from datetime import date

import polars as pl

from cmspop.daily.pipeline import Draft, Written
from cmspop.days import midnight_ms
from cmspop.popularity.layout import READS, people_file
from cmspop.popularity.site_mapping import MappedDay
from cmspop.sources.values import millionths_as_text
from cmspop.spark.output import CSV_ROWS_AT_ONCE, as_text, in_one_task, in_order, write_csv, write_parquet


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
        rows = in_order(rows.with_columns(rank=-pl.col("accesses")), "rank", "stream", "site", "dataset")
        people = as_text(rows).select(pl.col("stream").cast(pl.String), "site", "dataset", users="people")
        write_parquet(storage, people.drop_nulls("users"), f"{folder}/{people_file(key_id)}", private=True)
        parts = (as_text(part).drop_nulls("accesses").collect() for part in rows.iter_slices(CSV_ROWS_AT_ONCE))
        return write_csv(storage, (daily_table(part, day) for part in parts), folder)

    table = in_one_task(write, mapped.rows.gathered())
    write_parquet(storage, mapped.reads, f"{folder}/{READS}")
    return Written([table], mapped.counts)
