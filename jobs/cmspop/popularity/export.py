"""The daily table as CSV, with its side files."""

from datetime import date

import polars as pl

from cmspop.daily.pipeline import Draft, Written
from cmspop.days import midnight_ms
from cmspop.popularity.layout import READS, people_file
from cmspop.popularity.site_mapping import MappedDay
from cmspop.sources.values import millionths_as_text
from cmspop.spark.output import CSV_ROWS_AT_ONCE, as_text, in_one_task, order_of, write_csv, write_parquet
from cmspop.storage import Storage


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


def _write_people(storage: Storage, rows: pl.DataFrame, order: pl.Series, path: str) -> None:
    people = rows.select("stream", "site", "dataset", users="people")[order]
    write_parquet(storage, as_text(people).drop_nulls("users").cast({"stream": pl.String}), path, private=True)


def export(draft: Draft, mapped: MappedDay, key_id: str) -> Written:
    storage, day, folder = draft.settings.storage, draft.day, draft.folder

    def write(rows: pl.DataFrame) -> tuple[int, str]:
        # Only the order, because a sorted copy of all rows would not fit beside them.
        order = order_of(rows.with_columns(rank=-pl.col("accesses")), "rank", "stream", "site", "dataset")
        _write_people(storage, rows, order, f"{folder}/{people_file(key_id)}")
        counts = rows.drop("people")
        parts = (counts[some.to_series()] for some in order.to_frame().iter_slices(CSV_ROWS_AT_ONCE))
        tables = (daily_table(as_text(part).drop_nulls("accesses").collect(), day) for part in parts)
        return write_csv(storage, tables, folder)

    table = in_one_task(write, mapped.rows.gathered())
    write_parquet(storage, mapped.reads, f"{folder}/{READS}")
    return Written([table], mapped.counts)
