"""What a replay's folder holds. Quick to import."""

import re
from datetime import date

import msgspec

from cmspop.days import LONGEST_RANGE
from cmspop.errors import CmspopError
from cmspop.reports.layout import Report, Summary

SIMULATION_CSV, SIMULATION_PNG, SIMULATION_PDF = "simulation.csv", "simulation.png", "simulation.pdf"

MOST_WINDOWS = 8


class Outcome(msgspec.Struct):
    """A row of `SIMULATION_CSV`."""

    days: int
    removals: int = 0
    mean_bytes_saved: int = 0
    recalls: int = 0
    bytes_recalled: int = 0


class SimulationSummary(Summary, kw_only=True):
    first_day: date
    refusal: str | None = None  # Why there is no replay. The fields below are then empty.
    outcomes: list[Outcome] = []
    notes: list[str] = []


SIMULATION = Report("simulation", SimulationSummary, (SIMULATION_CSV, SIMULATION_PNG, SIMULATION_PDF))


def parse_windows(text: str) -> list[int]:
    """Numbers of days, such as `90,180,365`."""
    words = text.replace(",", " ").split()
    if not words or not all(re.fullmatch("[0-9]{1,5}", word) and 1 <= int(word) <= LONGEST_RANGE for word in words):
        raise CmspopError(f"{text!r} is not a list of days from 1 to {LONGEST_RANGE}: type one such as 90,180,365")
    if len(windows := sorted(set(map(int, words)))) > MOST_WINDOWS:
        raise CmspopError(f"one replay holds at most {MOST_WINDOWS} policies")
    return windows
