"""Templates, and the headers of every answer."""

from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from cmspop.days import describe_days
from cmspop.history.pipelines import PIPELINES
from cmspop.reports.layout import describe_bytes, describe_snapshot

HEADERS = {
    # The browser then loads nothing from other hosts, and runs no script that came with the data.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
STREAM_NAMES = {each.name: each.title for pipeline in PIPELINES for each in pipeline.sources} | {"pileup": "Pile-up"}
PIPELINE_NAMES = {pipeline.name: pipeline.title for pipeline in PIPELINES}
STATE_NAMES = {
    "done": "Done",
    "unsent": "Not yet sent",
    "changed": "Changed since sent",
    "partial": "Lacks a stream",
    "stale": "Stale",
    "failed": "Failed",
    "ready": "Ready to run",
    "waiting": "Waiting for input",
    "unrunnable": "Its input is gone",
}

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(STREAM_NAMES=STREAM_NAMES, PIPELINE_NAMES=PIPELINE_NAMES, STATE_NAMES=STATE_NAMES)
_templates.filters.update(
    number="{:,.0f}".format, size=describe_bytes, day_ranges=describe_days, snapshot=describe_snapshot
)


def render(request: Request, template: str, status: int = 200, **content: Any) -> HTMLResponse:
    # Paths without a host: behind a proxy, the one that the request names may not be the browser's.
    root = request.scope["root_path"]

    def link(path: str, **query: object) -> str:
        return f"{root}/{path}?{urlencode(query)}" if query else f"{root}/{path}"

    airflow_root = root.rpartition("/")[0]
    page = _templates.get_template(template).render(content, link=link, airflow_root=airflow_root, status=status)
    return HTMLResponse(page, status, HEADERS)


def attachment(name: str) -> dict[str, str]:
    return HEADERS | {"Content-Disposition": f'attachment; filename="{name}"'}
