"""Reaching the web services: their clients, and addresses that are safe to show."""

import importlib
import re
from typing import TYPE_CHECKING

from cmspop.clients.extras import needs_extra
from cmspop.clients.logins import login, tls_context
from cmspop.errors import CmspopError
from cmspop.settings.access import Access
from cmspop.settings.tasks import TasksSettings

if TYPE_CHECKING:
    from opensearchpy import OpenSearch


def require_extra(module: str) -> None:
    with needs_extra("tasks"):
        importlib.import_module(module)


def without_login(url: str) -> str:
    return re.sub(r"//.*@", "//", url)


def search_client(url: str, access: Access, setting: str, settings: TasksSettings) -> "OpenSearch":
    require_extra("opensearchpy")
    from opensearchpy import OpenSearch

    try:
        return OpenSearch(
            url,
            ssl_context=tls_context(access, setting),
            timeout=settings.timeout_seconds,
            pool_maxsize=settings.connections,
            max_retries=1,
            http_auth=login(access, setting),
        )
    except (TypeError, ValueError):
        raise CmspopError(f"{without_login(url)} is not an address, such as https://HOST:9200") from None
