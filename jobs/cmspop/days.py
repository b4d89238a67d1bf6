"""Days as users type them. All days are UTC."""

import re
from datetime import UTC, date, datetime, time, timedelta

from cmspop.errors import CmspopError

ONE_DAY = timedelta(days=1)
LONGEST_RANGE = 20 * 366
_DAY = r"(\d{8}|\d{4}-\d{2}-\d{2})"


def parse_day(text: str) -> date:
    if not re.fullmatch(_DAY, text.strip()):
        raise CmspopError(f"{text!r} is not a day: type YYYYMMDD or YYYY-MM-DD")
    try:
        day = date.fromisoformat(text.strip())
    except ValueError as error:
        raise CmspopError(f"{text!r} is not a day: {error}") from None
    if not 2000 <= day.year < 2200:
        raise CmspopError(f"{text!r} is not a day of the archive: the year must be from 2000 to 2199")
    return day


def parse_days(text: str) -> list[date]:
    """One day, or every day of `FIRST-LAST`."""
    if ends := re.fullmatch(rf"{_DAY}\s*-\s*{_DAY}", text.strip()):
        return days_between(parse_day(ends[1]), parse_day(ends[2]))
    return [parse_day(text)]


def day_of_run(typed: object, logical_date: datetime | None) -> date | None:
    """The day of data of an Airflow run: its parameter `day`, or else its logical date. None if it has no valid one."""
    if not typed:
        return date.fromordinal(logical_date.astimezone(UTC).toordinal()) if logical_date else None  # Not Pendulum's.
    try:
        return parse_day(str(typed))
    except CmspopError:
        return None


def days_between(first: date, last: date) -> list[date]:
    """Both ends are included."""
    count = (last - first).days + 1
    if count < 1:
        raise CmspopError(f"the range {first} to {last} ends before it starts")
    if count > LONGEST_RANGE:
        raise CmspopError(f"the range {first} to {last} is longer than the limit of {LONGEST_RANGE} days")
    return [first + n * ONE_DAY for n in range(count)]


def days_ending(last: date, count: int) -> list[date]:
    return days_between(last - (count - 1) * ONE_DAY, last)


def today() -> date:
    return datetime.now(UTC).date()


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def midnight_ms(day: date) -> int:
    return int(midnight(day).timestamp()) * 1000


def describe_days(days: list[date]) -> str:
    """Sorted days as text, with runs of consecutive days joined: `2017-02-01 to 2017-02-03, 2017-02-07`."""
    runs: list[list[date]] = []
    for day in sorted(days):
        if runs and day - runs[-1][-1] == ONE_DAY:
            runs[-1].append(day)
        else:
            runs.append([day])
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
