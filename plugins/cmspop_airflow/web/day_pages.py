"""The calendar, and one day."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response

from cmspop.daily.published import PublishedDay
from cmspop.days import ONE_DAY, days_ending, today
from cmspop.errors import CmspopError, describe_error
from cmspop.history.pipelines import PIPELINES
from cmspop.popularity.pipeline import POPULARITY
from cmspop.sources.streams import ACCESS_STREAMS
from cmspop_airflow.web import calendar, day_table, runs
from cmspop_airflow.web.charts import Chart
from cmspop_airflow.web.downloads import csv_download
from cmspop_airflow.web.parameters import CurrentSettings, TypedDay, typed_day
from cmspop_airflow.web.rendering import render

MONTH, QUARTER, YEAR = 31, 92, 366

router = APIRouter()


@router.get("/")
def calendar_page(
    request: Request, settings: CurrentSettings, end: str = "", days: Annotated[int, Query(ge=1, le=YEAR)] = QUARTER
) -> Response:
    yesterday = today() - ONE_DAY
    newest = None if end else calendar.newest_output(settings)
    silent_since = newest if newest and newest <= yesterday - days * ONE_DAY else None
    span = days_ending(typed_day(end) if end else silent_since or yesterday, days)

    found = calendar.survey(settings, span)
    accesses = found.statuses.get(POPULARITY.name, [])
    counted = {name: {s.day: s.counts[name].counted for s in accesses if name in s.counts} for name in ACCESS_STREAMS}
    return render(
        request,
        "calendar.html",
        span=span,
        lengths={"Month": MONTH, "Quarter": QUARTER, "Year": YEAR},
        earlier=span[0] - ONE_DAY,
        later=min(span[-1] + days * ONE_DAY, yesterday) if span[-1] < yesterday else None,
        silent_since=silent_since,
        has_no_output=not end and not newest,
        output=POPULARITY.output(settings),
        survey=found,
        rows=calendar.stream_rows(settings, found),
        charts={stream: Chart(span, values) for stream, values in counted.items() if values},
        cmsspark_days=[status.day for status in accesses if status.by_cmsspark],
    )


@router.get("/days/{day}")
def day_page(
    request: Request, settings: CurrentSettings, day: TypedDay, dags: Annotated[list[str], Depends(runs.visible_dags)]
) -> Response:
    found = calendar.survey(settings, [day])
    statuses = {name: due[0] for name, due in found.statuses.items() if due}
    accesses, tops = statuses.get(POPULARITY.name), {}
    if accesses:
        try:
            tops = day_table.tops_by_stream(settings, day)
        except (CmspopError, OSError) as error:
            found.problems.append(describe_error(error))
    return render(
        request,
        "day.html",
        day=day,
        one_day=ONE_DAY,
        survey=found,
        pipelines=PIPELINES,
        statuses=statuses,
        runs=runs.runs_of(day, dags),
        dags=dags,
        counts={stream: counts for status in statuses.values() for stream, counts in status.counts.items()},
        tops=tops,
    )


@router.get("/days/{day}/table.csv")
def day_csv(settings: CurrentSettings, day: TypedDay) -> Response:
    table = day_table.read_table(published := PublishedDay.of(settings, POPULARITY, day))
    if table.is_empty():
        raise HTTPException(404, f"{published.folder()} holds no table")
    return csv_download(table, f"popularity-{day}.csv")
