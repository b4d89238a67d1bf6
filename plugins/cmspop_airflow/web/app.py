"""The web application: who may see it, and what a failure looks like."""

from pathlib import Path

from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from cmspop.errors import CmspopError, DataError, NotReadyError, describe_error
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.cold import UnknownSiteError
from cmspop_airflow.web import cold_page, day_pages, replay_page, report_pages, site_pages, usage_page
from cmspop_airflow.web.rendering import render

_HEADINGS = {
    400: "The address is not valid",
    401: "You are not logged in",
    403: "You may not see this",
    404: "There is nothing to show",
    409: "This is not safe to show",
}

# Airflow leaves a plugin's routes open to anyone.
may_read = requires_access_dag("GET", param_dag_id=POPULARITY.dag_id)

app = FastAPI(openapi_url=None, dependencies=[Depends(may_read)])
app.include_router(day_pages.router)
app.include_router(cold_page.router)
app.include_router(report_pages.router)
app.include_router(site_pages.router)
app.include_router(replay_page.router)
app.include_router(usage_page.router)
app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))


def _error_page(request: Request, status: int, message: str) -> Response:
    heading = _HEADINGS.get(status, "This cannot be shown")
    return render(request, "error.html", status, heading=heading, message=message)


@app.exception_handler(HTTPException)
def _refused(request: Request, error: HTTPException) -> Response:
    # Airflow answers so to a session that was revoked, or signed with a key that has been replaced.
    has_ended = error.detail == "Invalid JWT token"
    return _error_page(request, 401 if has_ended else error.status_code, error.detail)


@app.exception_handler(RequestValidationError)
def _mistyped(request: Request, error: RequestValidationError) -> Response:
    return _error_page(request, 400, "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors()))


@app.exception_handler(CmspopError)
@app.exception_handler(OSError)
def _failed(request: Request, error: Exception) -> Response:
    status = (
        404 if isinstance(error, NotReadyError | UnknownSiteError) else 409 if isinstance(error, DataError) else 500
    )
    return _error_page(request, status, describe_error(error))
