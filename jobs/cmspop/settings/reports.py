"""The `reports` section of the settings file."""

from typing import Annotated

import msgspec

from cmspop.days import LONGEST_RANGE
from cmspop.settings.base import Section

DayCount = Annotated[int, msgspec.Meta(ge=1, le=LONGEST_RANGE)]


class ReportsSettings(Section, frozen=True):
    cold_days: DayCount = 180
    history_days: DayCount = 730
    least_job_coverage: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.5
    cache_dir: str | None = None
    notice_days: Annotated[int, msgspec.Meta(ge=1, le=365)] = 14  # Between a plan's script and the end of its rules.
    contact: str | None = None  # Whom a notice tells owners to write to.
    totals_type: Annotated[str, msgspec.Meta(min_length=1)] | None = None  # In MONIT. None: the totals are not sent.
