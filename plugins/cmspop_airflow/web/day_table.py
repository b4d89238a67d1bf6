"""What the page shows of a day's table: the most read datasets and the busiest sites, stream by stream."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from cmspop.daily.published import PublishedDay
from cmspop.history.months import Measure
from cmspop.history.reading import check_files, read_daily_table
from cmspop.history.signs import READS, SITE_ACCESSES
from cmspop.history.store import History
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings

TOP = 10


@dataclass(frozen=True)
class Tops:
    datasets: list[tuple[str, int]]
    sites: list[tuple[str, int]]  # Empty for EOS, whose rows name the sites that hold a file.
    datasets_are_least: bool  # The true counts may be higher.


def read_table(day: PublishedDay) -> pl.DataFrame:
    check_files(day)
    return read_daily_table(day)


def tops_by_stream(settings: Settings, day: date) -> dict[str, Tops]:
    """Empty for a day with no output."""
    history = History(settings)
    sites, datasets = _top(history, SITE_ACCESSES, day, "site"), _top(history, READS, day, "dataset")
    by_cmsspark = history.day(POPULARITY, day).by_cmsspark
    return {
        stream: Tops(datasets.get(stream, []), [] if stream == "eos" else top, by_cmsspark and stream == "eos")
        for stream, top in sites.items()
    }


def _top(history: History, measure: Measure, day: date, name: str) -> dict[str, list[tuple[str, int]]]:
    tops: dict[str, list[tuple[str, int]]] = {}
    for month in history.months(measure, [day]):
        rows = month.rows.select("source", name, accesses=month.amounts).drop_nulls().collect()
        for stream in month.sources[day]:
            own = rows.filter(source=stream).drop("source").top_k(TOP, by=["accesses", name], reverse=[False, True])
            tops[stream] = own.sort("accesses", name, descending=[True, False]).rows()
    return tops
