"""Who holds the cold data, each site's space, and a plan to free some, by the functions behind the commands."""

import io
import zipfile
from collections.abc import Mapping
from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, HTTPException, Query, Request, Response

from cmspop.history.owners import usage_on
from cmspop.reports.cold import ColdList, find_cold, totals_of
from cmspop.reports.cold_totals import TITLES
from cmspop.reports.free import plan_to_free
from cmspop.reports.free_layout import PLAN_CSV, PLAN_JSON, PlanSummary, describe_plan, parse_size
from cmspop.reports.keep_list import parse_keep_list
from cmspop.settings import Settings
from cmspop.sources import values
from cmspop.storage import records
from cmspop_airflow.web.cold_page import Found
from cmspop_airflow.web.downloads import csv_download, file_download
from cmspop_airflow.web.listing import Column, Listing, Position, SortAndPage
from cmspop_airflow.web.parameters import CurrentSettings, WindowDays, Words, typed
from cmspop_airflow.web.rendering import render

_By = Literal["category", "account", "subscription", "site", "tier", "tape"]
_Keep = Annotated[str, Query(max_length=20_000)]
_AMOUNTS = (
    Column("datasets", "Datasets", "number"),
    Column("bytes", "Cold", "size"),
    Column("locked_bytes", "Locked", "size", "Not known"),
    Column("unlocked_bytes", "Unlocked", "size", "Not known"),
    Column("never_expiring_bytes", "Never expires", "size", "Not known"),
    Column("bytes_on_tape", "Complete on tape", "size", "Not known"),
)
_SPACE = (
    Column("site", "Site"),
    Column("capacity", "Capacity", "size", "Not known"),
    Column("used", "In use", "size"),
    Column("percent", "Full", "number", "Not known"),
    Column("cold", "Cold", "size"),
    Column("cold_on_tape", "Cold, complete on tape", "size"),
)
_PLAN = (
    Column("dataset", "Dataset", "dataset"),
    Column("bytes", "Frees", "size"),
    Column("cumulative_bytes", "So far", "size"),
    Column("last_use", "Last use", "day", "None known"),
    Column("accounts", "Owners", "text"),
)

router = APIRouter()


def _totals_by(totals: pl.DataFrame, by: str, position: SortAndPage) -> Listing:
    return Listing(totals.filter(pl.col("by") == by), (Column("name", TITLES[by]), *_AMOUNTS), position, "-bytes")


def _space(found: ColdList) -> pl.DataFrame:
    """Where Rucio states no occupancy, the bytes of the replica summary stand in."""
    rows = [(each.site, each.disk_bytes, each.cold.bytes, each.cold.bytes_on_tape) for each in found.summary.by_site]
    sizes = dict.fromkeys(["on_disk", "cold", "cold_on_tape"], pl.Int64)
    sites = pl.DataFrame(rows, {"site": pl.String, **sizes}, orient="row")
    stated = pl.col("capacity", "used")
    usage = usage_on(found.history, found.summary.day).group_by(site=values.site_of_node(pl.col("node")))
    joined = sites.join(usage.agg(pl.when(stated.count() > 0).then(stated.sum())), "site", "left")
    used = pl.coalesce("used", "on_disk")
    return joined.with_columns(used=used, percent=pl.when(pl.col("capacity") > 0).then(used / pl.col("capacity") * 100))


@router.get("/owners")
def owners_page(request: Request, found: Found, position: Position, by: _By = "category") -> Response:
    listing = _totals_by(totals_of(found), by, position)
    return render(request, "owners.html", summary=found.summary, days=found.days, by=by, titles=TITLES, listing=listing)


@router.get("/owners.csv")
def owners_csv(found: Found, position: Position, by: _By = "category") -> Response:
    if refusal := found.summary.refusal:
        raise HTTPException(409, refusal)
    table = _totals_by(totals_of(found), by, position).table
    return csv_download(table, f"cold-by-{by}-{found.summary.first_day}-to-{found.summary.day}.csv")


@router.get("/sites")
def sites_page(request: Request, settings: CurrentSettings, position: Position, days: WindowDays = None) -> Response:
    found = find_cold(settings, days=days)
    listing = Listing(_space(found), _SPACE, position, "-percent")
    return render(request, "sites.html", summary=found.summary, days=found.days, listing=listing)


def _plan(
    settings: Settings, name: str, target: str, days: int | None, keep: str
) -> tuple[PlanSummary, Mapping[str, bytes]]:
    kept = typed(lambda text: parse_keep_list(text, "The datasets to keep"), keep)
    return plan_to_free(settings, name, typed(parse_size, target), days=days, keep=kept)


@router.get("/site")
def site_page(
    request: Request,
    settings: CurrentSettings,
    position: Position,
    name: Words,
    days: WindowDays = None,
    target: Words = "",
    keep: _Keep = "",
) -> Response:
    found = find_cold(settings, days=days, site=name or " ")
    totals, status = totals_of(found), 200
    content: dict[str, object] = {"plan": None, "problems": []}
    try:
        if target and not found.summary.refusal:
            plan, files = _plan(settings, name, target, days, keep)
            content |= {"plan": plan, "sentences": describe_plan(plan)}
            if not plan.refusal:
                rows = pl.read_csv(files[PLAN_CSV], schema_overrides={"rule_ids": pl.String, "accounts": pl.String})
                content["listing"] = Listing(rows, _PLAN, position, "cumulative_bytes")
    except HTTPException as mistake:  # The form stays on the page, with what was typed.
        content["problems"], status = [mistake.detail], mistake.status_code
    return render(
        request,
        "site.html",
        status,
        summary=found.summary,
        days=found.days,
        space=next(_space(found).iter_rows(named=True), None),
        owners=_totals_by(totals, "category", SortAndPage()),
        **content,
    )


@router.get("/plan.zip")
def plan_download(
    settings: CurrentSettings, name: Words, target: Words, days: WindowDays = None, keep: _Keep = ""
) -> Response:
    summary, files = _plan(settings, name, target, days, keep)
    if summary.refusal:
        raise HTTPException(409, summary.refusal)
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, file in {PLAN_JSON: records.encode(summary), **files}.items():
            archive.writestr(path, file)
    return file_download(content.getvalue(), f"plan-{summary.site}-{summary.day}.zip")
