"""Usage over a period. Every view and download is worked out by the function behind `cmspop top`."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from cmspop.days import days_between, parse_day
from cmspop.errors import CmspopError, NotReadyError
from cmspop.history.store import History
from cmspop.history.usage import Grouping
from cmspop.reports.top import USUAL_LIMIT, Ranking, known_sites, known_tiers, rank, usual_period
from cmspop.settings import Settings
from cmspop.sources.streams import ACCESS_STREAMS
from cmspop_airflow.web.downloads import csv_download
from cmspop_airflow.web.parameters import CurrentSettings, Words
from cmspop_airflow.web.rendering import render

LONGEST_PAGE = 500

router = APIRouter()


@dataclass(frozen=True)
class Choice:
    history: History
    days: list[date]
    by: Grouping
    tiers: list[str]
    site: str

    def rank(self, limit: int | None, per_month: bool) -> Ranking:
        return rank(self.history, self.days, self.by, self.tiers, self.site, limit=limit, per_month=per_month)


def _choice(
    settings: CurrentSettings,
    first: Words = "",
    last: Words = "",
    by: Grouping = "dataset",
    tier: Annotated[list[str] | None, Query()] = None,
    site: Words = "",
) -> Choice:
    return Choice(History(settings), _period(settings, first, last), by, list(filter(None, tier or [])), site)


def _period(settings: Settings, first: str, last: str) -> list[date]:
    try:
        first_day, last_day = (parse_day(text) if text else None for text in (first, last))
        if first_day and last_day:
            return days_between(first_day, last_day)
    except CmspopError as error:
        raise HTTPException(400, str(error)) from None
    usual = usual_period(settings, last_day)
    return _period(settings, str(first_day or usual[0]), str(usual[-1]))


@dataclass(frozen=True)
class Readers:
    """Who read one dataset, and where."""

    days: list[date]
    everywhere: Ranking | None = None  # Both are None if no day of the period was counted.
    by_site: Ranking | None = None


def readers_of(settings: Settings, dataset: str, first: str, last: str) -> Readers:
    history, days = History(settings), _period(settings, first, last)
    try:
        return Readers(
            days, rank(history, days, dataset=dataset), rank(history, days, "site", dataset=dataset, limit=None)
        )
    except NotReadyError:
        return Readers(days)


@router.get("/usage")
def usage_page(
    request: Request,
    choice: Annotated[Choice, Depends(_choice)],
    limit: Annotated[int, Query(ge=1, le=LONGEST_PAGE)] = USUAL_LIMIT,
) -> Response:
    ranking = choice.rank(limit, per_month=True)
    return render(
        request,
        "usage.html",
        choice=choice,
        limit=limit,
        ranking=ranking,
        rows=_with_trends(ranking, choice.by),
        longest_page=LONGEST_PAGE,
        sites=known_sites(choice.history, choice.days),
        tiers=known_tiers(choice.history, choice.days),
    )


def _with_trends(ranking: Ranking, by: str) -> list[dict[str, Any]]:
    """A row's trend is that of its largest stream, since streams do not add up."""
    months, rows = ranking.months.rows_by_key(by, named=True), ranking.rows.to_dicts()
    for row in rows:
        stream = row["largest"] = max(ACCESS_STREAMS, key=lambda stream: row[stream] or 0)
        row["trend"] = {month["month"]: (month[stream], month[f"{stream}_users"]) for month in months[row[by]]}
    return rows


@router.get("/usage.csv")
def usage_csv(
    choice: Annotated[Choice, Depends(_choice)], limit: Annotated[int, Query(ge=0)] = 0, per_month: bool = False
) -> Response:
    ranking = choice.rank(limit, per_month)
    words = ["usage-by", choice.by, per_month and "and-month", choice.site, *choice.tiers, choice.days[0], "to"]
    name = "-".join(str(word) for word in [*words, choice.days[-1]] if word)
    return csv_download(ranking.months if per_month else ranking.rows, f"{name}.csv")
