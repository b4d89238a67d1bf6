"""The weekly reports, the dataset search, and one dataset explained."""

from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, HTTPException, Query, Request, Response

from cmspop.days import today
from cmspop.history.reading import naming_damage
from cmspop.reports import layout
from cmspop.reports.explain import UnknownDatasetError, explain, search_datasets
from cmspop.storage import LOCAL
from cmspop_airflow.web.charts import reads_chart
from cmspop_airflow.web.downloads import csv_download, file_download
from cmspop_airflow.web.parameters import CurrentSettings, TypedDay
from cmspop_airflow.web.rendering import render

_REPORTS: dict[str, layout.Report[Any]] = {report.name: report for report in (layout.SCRUTINY, layout.COLD)}
_Words = Annotated[str, Query(max_length=500)]

router = APIRouter()


@router.get("/scrutiny")
def scrutiny_page(request: Request, settings: CurrentSettings, log: bool = False, large: bool = False) -> Response:
    report = layout.SCRUTINY.newest(settings)
    return render(request, "scrutiny.html", report=report, layout=layout, log=log, large=large, today=today())


@router.get("/cold")
def cold_page(request: Request, settings: CurrentSettings) -> Response:
    return render(request, "cold.html", report=layout.COLD.newest(settings), layout=layout, today=today())


@router.get("/reports/{kind}/{day}/{name}")
def report_file(settings: CurrentSettings, kind: str, day: TypedDay, name: str) -> Response:
    if kind not in _REPORTS or name not in _REPORTS[kind].files:
        raise HTTPException(404, f"{kind}/{name} is not a file of a report")
    path = f"{_REPORTS[kind].folder(settings, day)}/{name}"
    try:
        content = LOCAL.read_bytes(path)
    except FileNotFoundError:
        raise HTTPException(404, f"{path} does not exist") from None
    if name.endswith(".csv"):
        with naming_damage(path):
            return csv_download(pl.read_csv(content, infer_schema=False), f"{day}-{name}")
    return file_download(content, f"{day}-{name}")


@router.get("/search")
def search_page(request: Request, settings: CurrentSettings, q: _Words = "") -> Response:
    return render(request, "search.html", words=q.strip(), matches=search_datasets(settings, q))


@router.get("/dataset")
def dataset_page(request: Request, settings: CurrentSettings, name: _Words) -> Response:
    try:
        explanation = explain(settings, name)
    except UnknownDatasetError as error:
        raise HTTPException(404, str(error)) from None
    charts = {reads.source: reads_chart(explanation, reads) for reads in explanation.reads}
    return render(request, "dataset.html", explanation=explanation, charts=charts)
