"""Cold data. Every view and download is worked out when it is asked for, by the function behind `cmspop cold`."""

from dataclasses import dataclass
from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Depends, HTTPException, Request, Response

from cmspop.reports.cold import ColdList, find_cold
from cmspop.reports.layout import SiteTotals
from cmspop_airflow.web.downloads import csv_download, file_download
from cmspop_airflow.web.listing import Column, Listing, Position
from cmspop_airflow.web.parameters import CurrentSettings, WindowDays, Words
from cmspop_airflow.web.rendering import render

View = Literal["cold", "not_on_tape", "recent", "unwatched", "sites"]

_DATASET = (
    Column("dataset", "Dataset", "dataset"),
    Column("bytes", "Size", "size"),
    Column("sites", "Copies", "names"),
)
_SINCE = Column("on_disk_since", "There since", "day")
_LAST_USE = Column("last_read", "Last use", "day", if_null="None known")
_ON_TAPE = Column("on_tape", "Complete on tape")
_COLUMNS: dict[View, tuple[Column, ...]] = {
    "cold": (*_DATASET, _SINCE, _LAST_USE),
    "not_on_tape": (*_DATASET, _SINCE, _LAST_USE, _ON_TAPE),
    "recent": (*_DATASET, Column("newest_copy", "Last arrival", "day"), _LAST_USE, _ON_TAPE),
    "unwatched": (*_DATASET, _ON_TAPE, Column("reason", "Why", "text")),
    "sites": (
        Column("site", "Site"),
        Column("cold_on_tape", "Cold, complete on tape", "size"),
        Column("cold_not_on_tape", "Cold, not complete on tape", "size"),
        Column("recent", "Recent arrivals", "size"),
        Column("unwatched", "Unwatched", "size"),
        Column("on_disk", "All on disk", "size"),
    ),
}

router = APIRouter()


@dataclass(frozen=True)
class Choice:
    found: ColdList
    view: View
    tables: dict[View, pl.DataFrame]
    listing: Listing


def _found(settings: CurrentSettings, site: Words = "", tier: Words = "", days: WindowDays = None) -> ColdList:
    return find_cold(settings, days=days, site=site or None, tiers=tier.replace(",", " ").split())


Found = Annotated[ColdList, Depends(_found)]


def _choice(found: Found, position: Position, view: View = "cold") -> Choice:
    is_on_tape = pl.col("on_tape").fill_null(False)
    tables: dict[View, pl.DataFrame] = {
        "cold": found.cold.filter(is_on_tape),
        "not_on_tape": found.cold.filter(~is_on_tape),
        "recent": found.recent,
        "unwatched": found.unwatched,
        "sites": _site_table(found.summary.by_site),
    }
    listing = Listing(tables[view], _COLUMNS[view], position, "-cold_on_tape" if view == "sites" else "-bytes")
    return Choice(found, view, tables, listing)


def _site_table(by_site: list[SiteTotals]) -> pl.DataFrame:
    sizes = {
        "cold_on_tape": [each.cold.bytes_on_tape for each in by_site],
        "cold_not_on_tape": [each.cold.bytes_not_on_tape for each in by_site],
        "recent": [each.recent.bytes for each in by_site],
        "recent_not_on_tape": [each.recent.bytes_not_on_tape for each in by_site],
        "unwatched": [each.unwatched.bytes for each in by_site],
        "unwatched_not_on_tape": [each.unwatched.bytes_not_on_tape for each in by_site],
        "on_disk": [each.disk_bytes for each in by_site],
    }
    sites = pl.Series("site", [each.site for each in by_site], pl.String)
    return pl.DataFrame(sizes, dict.fromkeys(sizes, pl.Int64)).insert_column(0, sites)


@router.get("/cold")
def cold_page(request: Request, choice: Annotated[Choice, Depends(_choice)]) -> Response:
    counts = {view: len(table) for view, table in choice.tables.items()}
    return render(
        request, "cold.html", summary=choice.found.summary, view=choice.view, counts=counts, listing=choice.listing
    )


@router.get("/cold.csv")
def cold_csv(choice: Annotated[Choice, Depends(_choice)]) -> Response:
    summary = choice.found.summary
    if summary.refusal:
        raise HTTPException(409, summary.refusal)
    view = {"cold": "cold-on-tape", "not_on_tape": "cold-not-on-tape", "sites": "cold-by-site"}.get(choice.view)
    words = [view or choice.view, summary.site, *summary.tiers, summary.first_day, "to", summary.day]
    name = "-".join(str(word) for word in words if word) + ".csv"
    if choice.view == "sites":
        return csv_download(choice.listing.table, name)
    return file_download(choice.found.as_csv(choice.listing.table), name)
