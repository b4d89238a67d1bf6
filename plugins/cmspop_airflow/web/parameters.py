"""What pages are given."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Query

from cmspop.days import LONGEST_RANGE, parse_day
from cmspop.errors import CmspopError
from cmspop.settings import Settings, load_settings

T = TypeVar("T")


def _settings() -> Settings:
    """Read for each request, as DAG files do, so that a change needs no restart."""
    return load_settings()


def typed(parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except CmspopError as error:
        raise HTTPException(400, str(error)) from None


def typed_day(day: str) -> date:
    return typed(parse_day, day)


CurrentSettings = Annotated[Settings, Depends(_settings)]
Words = Annotated[str, Query(max_length=500)]
WindowDays = Annotated[int | None, Query(ge=1, le=LONGEST_RANGE)]
TypedDay = Annotated[date, Depends(typed_day)]
