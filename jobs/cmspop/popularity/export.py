"""The daily table as CSV, published with its summary."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from cmspop import stored
from cmspop.archive.folders import Inputs
from cmspop.days import midnight_ms
from cmspop.pipelines import POPULARITY
from cmspop.popularity.guard import check_replaceable
from cmspop.popularity.layout import COLUMNS, READS
from cmspop.popularity.site_mapping import MappedDay
from cmspop.publishing import publish
from cmspop.settings import Settings
from cmspop.spark.tables import millionths_as_text, write_csv, write_side_table
from cmspop.summary import SUMMARY, Summary, csv_parts, read_summary


def daily_table(rows: DataFrame, day: date) -> DataFrame:
    # One file, in order: a day has at most a row for each stream, site and dataset.
    ordered = rows.repartition(1).sortWithinPartitions(F.desc("accesses"), "stream", "site", "dataset")
    name_parts = F.split("dataset", "/")
    return ordered.select(
        "site",
        "dataset",
        "accesses",
        "users",
        "stream",
        F.lit(midnight_ms(day)),
        F.substring_index("site", "_", 1),
        F.coalesce(millionths_as_text(F.col("cpu")), F.lit("-1")),
        *(F.get(name_parts, position) for position in (1, 2, 3)),
    ).toDF(*COLUMNS)


def export(settings: Settings, day: date, mapped: MappedDay, inputs: Inputs, force: bool) -> Summary:
    folder = POPULARITY.folder(settings, day)

    def check() -> None:
        if not force:
            check_replaceable(folder, mapped.counts, settings.inst)

    with publish(folder, check) as draft:
        rows, digest = write_csv(daily_table(mapped.rows, day), draft)
        write_side_table(mapped.reads, f"{draft}/{READS}")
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
