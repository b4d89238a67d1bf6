"""What pages are given."""

from datetime import date
from typing import Annotated

from fastapi import Depends, HTTPException, Query

from cmspop.days import LONGEST_RANGE, parse_day
from cmspop.errors import CmspopError
from cmspop.settings import Settings, load_settings


def _settings() -> Settings:
    """Read for each request, as DAG files do, so that a change needs no restart."""
    return load_settings()


def typed_day(day: str) -> date:
    try:
        return parse_day(day)
    except CmspopError as error:
        raise HTTPException(400, str(error)) from None


CurrentSettings = Annotated[Settings, Depends(_settings)]
Words = Annotated[str, Query(max_length=500)]
WindowDays = Annotated[int | None, Query(ge=1, le=LONGEST_RANGE)]
TypedDay = Annotated[date, Depends(typed_day)]
