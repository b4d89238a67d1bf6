"""One dataset: who read it and when, where it lies, and why it is or is not cold. No Spark, and no plotting."""

from datetime import date
from typing import Literal

import msgspec

from cmspop.errors import CmspopError
from cmspop.reports.layout import Coverage
from cmspop.settings import Settings

Verdict = Literal["cold", "read", "recent", "not_on_disk", "unwatched"]


class UnknownDatasetError(CmspopError):
    """The dataset is not on disk, and no read of it is known."""


class Reads(msgspec.Struct, kw_only=True):
    """What one source saw. Its days add up; different sources do not."""

    source: str  # A key of `layout.UNITS`.
    unit: str
    last_read: date | None
    by_day: dict[date, int]  # Only days with a read, oldest first. A job may read 0 events.
    by_month: dict[str, int]  # The same, by YYYY-MM.


class Copy(msgspec.Struct, kw_only=True):
    site: str
    bytes: int
    since: date


class Explanation(msgspec.Struct, kw_only=True):
    dataset: str
    day: date  # The day of the copies, and the last of the window.
    first_day: date  # Of the window.
    history_from: date | None  # The earliest day in which reads were looked for.
    verdict: Verdict
    reason: str  # The verdict and its grounds, as a sentence or two.
    reads: list[Reads]  # Each source that is in use or saw a read.
    copies: list[Copy]  # Largest first.
    on_tape: bool | None  # Whether tape holds a complete copy. None: not known.
    coverage: list[Coverage]


class Match(msgspec.Struct, kw_only=True):
    dataset: str
    bytes: int  # Of all its copies on disk.
    sites: int


class Matches(msgspec.Struct, kw_only=True):
    day: date
    total: int
    datasets: list[Match]  # An exact match first, then the largest.


def explain(settings: Settings, dataset: str, day: date | None = None, days: int | None = None) -> Explanation:
    """Judge `dataset` as `cmspop cold` would over the `days` that end on `day`.

    The defaults are the setting `reports.cold_days` and the newest day that all pipelines have done.
    Raises `UnknownDatasetError`, or another `CmspopError` or an `OSError` when the outputs are absent or damaged.
    """
    raise NotImplementedError


def search_datasets(settings: Settings, text: str, limit: int = 50) -> Matches:
    """The datasets on disk on the newest day whose names hold every word of `text`, in any case. `*` is a wildcard.

    Raises as `explain` does when there is no replica summary.
    """
    raise NotImplementedError
