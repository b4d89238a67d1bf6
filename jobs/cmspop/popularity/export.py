"""The daily table as CSV, published with its summary."""

from datetime import date

import polars as pl

from cmspop.archive.folders import Inputs
from cmspop.daily.pipeline import POPULARITY
from cmspop.daily.replacing import publish_day, save_summary
from cmspop.daily.summary import Summary, csv_parts, read_summary
from cmspop.days import midnight_ms
from cmspop.errors import CmspopError
from cmspop.popularity.layout import READS
from cmspop.popularity.site_mapping import MappedDay
from cmspop.settings import Settings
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


def export(settings: Settings, day: date, mapped: MappedDay, inputs: Inputs, force: bool) -> Summary:
    with publish_day(settings, POPULARITY, day, force) as draft:
        rows, digest = in_one_task(lambda table: write_csv(daily_table(table, day), draft), mapped.rows.gathered())
        write_parquet(mapped.reads, f"{draft}/{READS}")
        summary = Summary(
            day=day,
            inst=settings.inst,
            streams=mapped.counts,
            inputs=inputs,
            rows=rows,
            digest=digest,
            replaces_cmsspark=_descends_from_cmsspark(POPULARITY.folder(settings, day)),
        )
        save_summary(draft, summary)
    return summary


def _descends_from_cmsspark(folder: str) -> bool:
    try:
        old = read_summary(folder)
    except CmspopError:
        return True  # There is no telling, and this way nothing is sent to MONIT twice unasked.
    return old.replaces_cmsspark if old else bool(csv_parts(folder))
