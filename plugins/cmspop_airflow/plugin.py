"""The menu entry "Data popularity", and the timetable. Every Airflow process imports this, so it imports little."""

import asyncio
import importlib
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from cmspop_airflow.timetable import DailyFrom

PREFIX = "cmspop"


async def page(scope: Any, receive: Any, send: Any) -> None:
    """Loads the web application at its first request, in a thread so that the API goes on answering tasks."""
    web = await asyncio.to_thread(importlib.import_module, "cmspop_airflow.web.app")
    await web.app(scope, receive, send)


class PopularityPlugin(AirflowPlugin):
    name = "cmspop"
    timetables = [DailyFrom]
    fastapi_apps = [{"name": "Data popularity", "app": page, "url_prefix": f"/{PREFIX}"}]
    # Relative addresses, which also hold where Airflow is served under a path.
    external_views = [
        {
            "name": "Data popularity",
            "href": f"{PREFIX}/",
            "icon": f"{PREFIX}/static/icon.svg",
            "destination": "nav",
            "url_route": "data-popularity",
            "nav_top_level": True,
        }
    ]
