"""The rule of what is cold, for the list and for one dataset alike."""

from datetime import date
from typing import Literal

import polars as pl

from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.published import published_days
from cmspop.days import days_between
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.coverage import history_days
from cmspop.settings import Settings

Verdict = Literal["cold", "read", "recent", "not_on_disk", "unwatched"]


def days_to_search(settings: Settings, window: list[date]) -> list[date]:
    """The history, the window and every newer day: what has been read since is in use too."""
    newest = (next(published_days(settings, pipeline), window[-1]) for pipeline in (POPULARITY, DBS_CONDOR))
    return days_between(history_days(settings, window)[0], max(window[-1], *newest))


def judge(last_read: pl.Expr, newest_copy: pl.Expr, first_day: date, is_watched: bool) -> pl.Expr:
    """A `Verdict`. `newest_copy` is the day on which the last of its bytes on disk arrived, and null if it has none."""
    return (
        pl.when(newest_copy.is_null())
        .then(pl.lit("not_on_disk"))
        .when(last_read >= first_day)
        .then(pl.lit("read"))
        .when(newest_copy >= first_day)
        .then(pl.lit("recent"))
        .otherwise(pl.lit("cold" if is_watched else "unwatched"))
    )
