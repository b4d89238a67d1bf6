"""The day's totals of cold data, for MONIT."""

from datetime import date
from typing import Any

import polars as pl

from cmspop.errors import CmspopError, DataError
from cmspop.history.store import History
from cmspop.monit.totals import DayTotals, send_totals
from cmspop.reports.cold import totals_by_window
from cmspop.reports.layout import reports_folder
from cmspop.reports.watch import choose_window
from cmspop.settings import Settings
from cmspop.settings.credentials import read_destination


def send_cold_totals(settings: Settings, day: date | None = None, amq: str | None = None, resend: bool = False) -> str:
    """A window that `cold` refuses is left out. Returns what was done, in words."""
    if not (kind := settings.reports.totals_type):
        raise CmspopError("the totals are sent only with the setting `reports.totals_type`, their type in MONIT")
    destination, last_day = read_destination(amq or settings.credentials), choose_window(settings, day)[-1]
    if kind == destination.type:
        raise CmspopError(f"the setting `reports.totals_type` must differ from the daily table's type, {kind}")
    refusals: list[str] = []

    def add_up() -> list[dict[str, Any]]:
        totals, refused = totals_by_window(History(settings), last_day)
        if totals is None:
            raise DataError(refused[0])
        refusals.extend(refused)
        return totals.filter(pl.col("by") != "account").to_dicts()  # Many accounts are people's logins.

    totals = DayTotals(settings.storage, f"{reports_folder(settings)}/totals", last_day)
    return "\n".join([send_totals(totals, destination, kind, add_up, resend), *refusals])
