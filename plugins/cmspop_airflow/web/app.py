"""The web application: who may see it, and what a failure looks like."""

from pathlib import Path

from airflow.api_fastapi.core_api.security import requires_access_dag
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from cmspop.errors import CmspopError, describe_error
from cmspop.popularity.pipeline import POPULARITY
from cmspop_airflow.web import day_pages, report_pages
from cmspop_airflow.web.rendering import render

# Airflow leaves a plugin's routes open to anyone.
may_read = requires_access_dag("GET", param_dag_id=POPULARITY.dag_id)

app = FastAPI(openapi_url=None, dependencies=[Depends(may_read)])
app.include_router(day_pages.router)
app.include_router(report_pages.router)
app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))


@app.exception_handler(HTTPException)
def _refused(request: Request, error: HTTPException) -> Response:
    return render(request, "error.html", error.status_code, message=error.detail)


@app.exception_handler(RequestValidationError)
def _mistyped(request: Request, error: RequestValidationError) -> Response:
    message = "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
    return render(request, "error.html", 400, message=message)


@app.exception_handler(CmspopError)
@app.exception_handler(OSError)
def _failed(request: Request, error: Exception) -> Response:
    return render(request, "error.html", 500, message=describe_error(error))
