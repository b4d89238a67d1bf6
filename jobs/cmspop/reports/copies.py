"""What lies on disk on one day."""

import io
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from cmspop.daily.published import PublishedDay
from cmspop.errors import DataError, NotReadyError
from cmspop.phedex.layout import ON_TAPE
from cmspop.phedex.parts import part_files
from cmspop.phedex.pipeline import PHEDEX
from cmspop.reports.cache import Cache
from cmspop.reports.coverage import other_instance
from cmspop.reports.daily_reads import is_ours, read_side_table
from cmspop.settings import Settings
from cmspop.storage import LOCAL

IS_DISK = ~pl.col("site").str.contains(r"_(MSS|Buffer|Export|Tape)$")


class OtherInstanceError(DataError):
    """The replica day lacks the datasets of DBS `global`."""


def snapshot_day(settings: Settings, day: date) -> date | None:
    """When the replica catalogue behind the day's copies was dumped. CMSSpark's days do not say."""
    summary = PublishedDay.of(settings, PHEDEX, day).summary()
    return summary.inputs["replicas"].taken if summary and "replicas" in summary.inputs else None


def copies_on(settings: Settings, day: date) -> pl.DataFrame:
    """dataset, site, bytes, since, newest, on_tape: a row for each dataset and site.

    `since` and `newest` are the days on which its first and last bytes arrived. CMSSpark's days leave `on_tape` null.
    """
    folder = PHEDEX.folder(settings, day)
    if not part_files(folder):
        raise NotReadyError(f"{folder} has no replica summary: run `cmspop phedex --date {day}`, or check --root")
    if cause := other_instance(PublishedDay.of(settings, PHEDEX, day)):
        raise OtherInstanceError(f"{folder} was {cause}: run `cmspop phedex --date {day} --inst global`")
    listing = LOCAL.list_folder(folder)
    # By weekday, so that the cache holds a week of them at most.
    return Cache(settings).get(f"copies/{day.weekday()}", listing, lambda: _parse(settings, day), _load)


def _parse(settings: Settings, day: date) -> bytes:
    from cmspop.phedex.fetch import fetch_days
    from cmspop.phedex.summaries import open_summaries

    folder = PHEDEX.folder(settings, day)
    # Not in the yearly merge's folder, where a web request would have to wait for a running merge.
    with TemporaryDirectory(prefix="cmspop-") as scratch:
        fetch_days(PHEDEX.output(settings), [day], Path(scratch))
        try:
            with open_summaries(Path(scratch), [day]) as summaries:
                if not summaries.days:
                    raise DataError(f"{folder} has no rows: run `cmspop phedex --date {day}`")
                replicas, rows = summaries.db.sql("FROM replicas ORDER BY id").pl(), summaries.rows(day)
        except DataError as error:
            raise DataError(str(error).replace(f"{scratch}/{day:%Y%m%d}", folder)) from None
    copies = (
        replicas[rows.ids]
        .with_columns(bytes=rows.sizes)
        .filter(IS_DISK, pl.col("bytes") > 0)
        .group_by("dataset", "site")
        .agg(pl.sum("bytes"), since=pl.min("rdate"), newest=pl.max("rdate"))
        .with_columns(pl.col("since", "newest").cast(pl.String).str.to_date("%Y%m%d"), on_tape=_on_tape(folder))
    )
    copies.sort("dataset", "site").write_parquet(content := io.BytesIO())
    return content.getvalue()


def _on_tape(folder: str) -> pl.Expr:
    if not is_ours(LOCAL.list_folder(folder)):
        return pl.lit(None, pl.Boolean)
    return pl.col("dataset").is_in(read_side_table(folder, ON_TAPE)["dataset"].implode())


def _load(path: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(path.read_bytes())
    except pl.exceptions.PolarsError as error:
        raise ValueError(error) from None
