"""Templates, and the headers of every answer."""

import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape

from cmspop.daily.accounting import describe_use
from cmspop.days import LONGEST_RANGE, describe_days, today
from cmspop.history.pipelines import PIPELINES
from cmspop.reports.layout import describe_binary_bytes, describe_bytes, describe_snapshot

HEADERS = {
    # The browser then loads nothing from other hosts, and runs no script that came with the data.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # Or Back would show an old cold list.
}
STREAM_NAMES = {each.name: each.title for pipeline in PIPELINES for each in pipeline.sources}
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


def describe_age(day: date) -> str:
    days = (today() - day).days
    return "today" if days <= 0 else "yesterday" if days == 1 else f"{days:,} days ago"


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def prose(message: str) -> Markup:
    """Shows what a message has between backticks as code, and keeps each date on one line."""
    html = re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(message)))
    return Markup(re.sub(r"\d{4}-\d\d-\d\d", r"<time>\g<0></time>", html))


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(
    LONGEST_RANGE=LONGEST_RANGE, STREAM_NAMES=STREAM_NAMES, PIPELINE_NAMES=PIPELINE_NAMES, STATE_NAMES=STATE_NAMES
)
_templates.filters.update(
    age=describe_age,
    binary_size=describe_binary_bytes,
    count_of=count_of,
    day_ranges=describe_days,
    number="{:,.0f}".format,
    replica_use=describe_use,
    size=describe_bytes,
    snapshot=describe_snapshot,
    prose=prose,
)


def render(request: Request, template: str, status: int = 200, **content: Any) -> HTMLResponse:
    """Templates also get `link(page, **query)`, and `here(**changes)` for this page with other parameters."""
    # Paths without a host: behind a proxy, the one that the request names may not be the browser's.
    root, path, query = request.scope["root_path"], quote(request.scope["path"]), dict(request.query_params)
    page = _templates.get_template(template).render(
        content,
        link=lambda page, /, **parameters: _address(f"{root}/{page}", parameters),
        here=lambda **changes: _address(path, query | changes),
        path=path,
        query=query,
        airflow_root=root.rpartition("/")[0],
        status=status,
    )
    return HTMLResponse(page, status, HEADERS)


def _address(path: str, parameters: Mapping[str, object]) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value is not None}, doseq=True)
    return f"{path}?{query}" if query else path
