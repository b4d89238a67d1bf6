"""The scrutiny report as the command and the DAG make it. Spark is started for the scan of DBS alone."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from cmspop import progress
from cmspop.archive.catalogues import DBS_FILES
from cmspop.archive.finder import Finder
from cmspop.archive.folders import Inputs
from cmspop.reports.layout import BARS_CSV, DATASETS_CSV, SCRUTINY, USUAL_MONTHS, ScrutinySummary
from cmspop.settings import Settings

if TYPE_CHECKING:
    import polars as pl


def make_scrutiny(
    settings: Settings,
    day: date,
    months: Sequence[int] = USUAL_MONTHS,
    tiers: Sequence[str] = (),
    groups: Sequence[int] = (),
    site: str | None = None,
    owner: str | None = None,
) -> tuple[ScrutinySummary, Mapping[str, bytes]]:
    """The summary and the files."""
    finder = Finder(settings)
    dump = finder.find([DBS_FILES], day)  # Before the slow imports, so that a wrong root fails at once.

    import polars as pl

    from cmspop.reports.plot import draw, write_notes
    from cmspop.reports.saving import as_csv
    from cmspop.reports.scrutiny import scrutinise

    scan = partial(finder.run_on, [DBS_FILES], day, dump, partial(scan_dbs, settings))
    summary, datasets = scrutinise(settings, day, months, scan, tiers, groups, site, owner)
    summary.notes = write_notes(summary)
    bars = [(window.months, name, size) for window in summary.windows for name, size in window.bars.items()]
    frames = {BARS_CSV: pl.DataFrame(bars, ["months", "bin", "bytes"], orient="row"), DATASETS_CSV: datasets}
    mark = {"warning": pl.lit(summary.warning)} if summary.warning else {}  # In every row, since rows get copied out.
    tables = {name: as_csv(frame.with_columns(**mark)) for name, frame in frames.items()}
    with progress.step("Drawing"):
        return summary, tables | draw(summary)


def publish_scrutiny(settings: Settings, day: date) -> None:
    from cmspop.reports.saving import publish_report

    publish_report(settings, day, SCRUTINY, *make_scrutiny(settings, day))


def scan_dbs(settings: Settings, dump: Inputs) -> "pl.DataFrame":
    from cmspop.sources import dbs
    from cmspop.spark.session import spark_session

    with spark_session(settings, "scrutiny", [dump]) as spark, progress.step("Counting each dataset's events in DBS"):
        return dbs.events_and_creation(spark, dump).collect()
