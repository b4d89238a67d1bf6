"""What defines a stream of accesses."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from cmspop.archive.finder import Finder
from cmspop.archive.streams import Stream
from cmspop.days import ONE_DAY

if TYPE_CHECKING:
    import polars as pl

    from cmspop.spark.chunks import Chunk

_LONG_ABSENCE = 14 * ONE_DAY


@dataclass(frozen=True, kw_only=True, eq=False)
class AccessStream(Stream):
    """Sensors and `status` load the definitions, so a stream's module imports Polars only inside `parse`."""

    parse: Callable[["Chunk"], "pl.DataFrame"]  # Returns `accesses(...)`.
    reports_site: bool = True  # If not, an access stands at every site that holds the file.

    def _advice_on_absence(self, finder: Finder, day: date) -> str:
        if not (last := self.newest_day(finder)):
            return ". It has no day at all: if it is not in use, leave it out of the setting `streams`"
        if day - last < _LONG_ABSENCE:
            return ""
        return f'. Its last day was {last}: if it has ended, set "retired": {{"{self.name}": "{last}"}} in the settings'
