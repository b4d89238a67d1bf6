"""The weekly scrutiny plot, the dataset search, and one dataset explained."""

from datetime import date

from fastapi import APIRouter, HTTPException, Request, Response

from cmspop.days import today
from cmspop.reports import layout
from cmspop.reports.explain import UnknownDatasetError, explain, search_datasets
from cmspop.settings import Settings
from cmspop.sources.names import plain_dataset
from cmspop_airflow.web.charts import months_table, reads_chart
from cmspop_airflow.web.downloads import file_download
from cmspop_airflow.web.parameters import CurrentSettings, TypedDay, WindowDays, Words
from cmspop_airflow.web.rendering import render
from cmspop_airflow.web.usage_page import readers_of

router = APIRouter()


@router.get("/scrutiny")
def scrutiny_page(request: Request, settings: CurrentSettings, log: bool = False, large: bool = False) -> Response:
    if report := layout.SCRUTINY.newest(settings):
        # A broken image could not say what is wrong with it.
        _scrutiny_file(settings, report.day, layout.LOG_PLOT_PNG if log else layout.PLOT_PNG)
    return render(request, "scrutiny.html", report=report, layout=layout, log=log, large=large, today=today())


@router.get("/reports/scrutiny/{day}/{name}")
def scrutiny_download(settings: CurrentSettings, day: TypedDay, name: str) -> Response:
    if name not in layout.SCRUTINY.files:
        raise HTTPException(404, f"{name} is not a file of the scrutiny report")
    return file_download(_scrutiny_file(settings, day, name), f"{day}-{name}")


def _scrutiny_file(settings: Settings, day: date, name: str) -> bytes:
    try:
        return layout.SCRUTINY.read_file(settings, day, name)
    except FileNotFoundError:
        raise HTTPException(404, f"{layout.SCRUTINY.folder(settings, day)}/{name} does not exist") from None


@router.get("/search")
def search_page(request: Request, settings: CurrentSettings, q: Words = "") -> Response:
    matches = search_datasets(settings, q)
    return render(request, "search.html", words=q.strip(), name=plain_dataset(q), matches=matches)


@router.get("/dataset")
def dataset_page(
    request: Request,
    settings: CurrentSettings,
    name: Words,
    days: WindowDays = None,
    first: Words = "",
    last: Words = "",
) -> Response:
    try:
        explanation = explain(settings, name, days=days)
    except UnknownDatasetError as error:
        raise HTTPException(404, str(error)) from None
    charts = {reads.source: reads_chart(explanation, reads) for reads in explanation.reads}
    # Rucio keeps only the latest access time of a copy, so there is nothing to count.
    counted = [reads for reads in explanation.reads if reads.by_day and reads.source != "accessed"]
    return render(
        request,
        "dataset.html",
        explanation=explanation,
        charts=charts,
        counted=counted,
        months=months_table(counted),
        readers=readers_of(settings, explanation.dataset, first, last or str(explanation.day)),
    )
