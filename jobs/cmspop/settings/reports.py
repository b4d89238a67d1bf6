"""The `reports` section of the settings file."""

from typing import Annotated

import msgspec

from cmspop.days import LONGEST_RANGE
from cmspop.settings.base import Section

DayCount = Annotated[int, msgspec.Meta(ge=1, le=LONGEST_RANGE)]


class ReportsSettings(Section, frozen=True):
    cold_days: DayCount = 180
    history_days: DayCount = 730
    cache_dir: str | None = None
