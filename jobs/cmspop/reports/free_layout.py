"""What a plan's folder holds, and sizes as people type them. Quick to import."""

import re
from datetime import date, datetime
from decimal import Decimal

import msgspec

from cmspop.errors import CmspopError
from cmspop.reports.layout import describe_bytes
from cmspop.storage import records

PLAN_JSON, PLAN_CSV, LEFT_OUT_CSV, SCRIPT, NOTICES = "plan.json", "plan.csv", "left_out.csv", "rules.sh", "owners"
_PREFIXES = "KMGTP"


class LeftOut(msgspec.Struct, kw_only=True):
    reason: str
    datasets: int
    bytes: int


class PlanSummary(records.Record, kw_only=True):
    site: str
    day: date
    first_day: date
    made: datetime
    target_bytes: int
    notice_days: int
    contact: str | None = None
    refusal: str | None = None  # Why there is no plan. The fields below are then empty.
    copies_day: date | None = None  # The replica day behind copies, tape and rules.
    cold_bytes: int = 0
    unlocked_bytes: int = 0  # Of the cold bytes. Rucio already reclaims them, so they are not planned.
    planned_bytes: int = 0
    short_bytes: int = 0
    bytes_elsewhere: int = 0  # What the same rules unlock at other sites.
    datasets: int = 0
    rules: int | None = None  # None: the day has no rules, and the plan no script.
    left_out: list[LeftOut] = []
    notes: list[str] = []
    files: list[str] = []


def parse_size(text: str) -> int:
    """`500TB` is decimal, and `500TiB` binary."""
    found = re.fullmatch(rf"(\d+(?:\.\d+)?)\s*(?:([{_PREFIXES}])(I?))?B?", text.strip().upper(), re.ASCII)
    if not found:
        raise CmspopError(f"{text!r} is not a size: type one such as 500TB or 1.5PB")
    unit = (1024 if found[3] else 1000) ** (_PREFIXES.index(found[2]) + 1) if found[2] else 1
    if not 1 <= (size := int(Decimal(found[1]) * unit)) <= 10**18:
        raise CmspopError(f"{text!r} is out of range: a size is from 1 byte to 1000PB")
    return size


def describe_plan(plan: PlanSummary) -> list[str]:
    """Its outcome, in sentences."""
    cold, planned = describe_bytes(plan.cold_bytes), describe_bytes(plan.planned_bytes)
    rules = "" if plan.rules is None else f", rules to end: {plan.rules:,}"
    lines = [
        f"The plan frees {planned} at {plan.site} (datasets: {plan.datasets:,}{rules}).",
        f"Cold there, with no sign of use since {plan.first_day}: {cold}.",
    ]
    if plan.short_bytes:
        why = "the other cold data must stay, for the reasons below" if plan.left_out else "nothing else there is cold"
        short, target = describe_bytes(plan.short_bytes), describe_bytes(plan.target_bytes)
        lines.insert(1, f"It falls {short} short of the target of {target}: {why}.")
    if plan.unlocked_bytes:
        lines.append(f"Of that, already unlocked: {describe_bytes(plan.unlocked_bytes)}. Rucio reclaims it unasked.")
    if plan.bytes_elsewhere:
        lines.append(f"The same rules unlock {describe_bytes(plan.bytes_elsewhere)} of cold data at other sites.")
    return lines
