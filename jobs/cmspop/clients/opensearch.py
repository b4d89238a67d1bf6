"""Reaching OpenSearch or Elasticsearch."""

from typing import TYPE_CHECKING

from cmspop.clients.extras import needs_extra
from cmspop.clients.http import check_encrypted, read_login, tls_context, without_login
from cmspop.errors import CmspopError
from cmspop.settings.access import Access

if TYPE_CHECKING:
    from opensearchpy import OpenSearch


def search_client(url: str, access: Access, setting: str, timeout_seconds: float, connections: int) -> "OpenSearch":
    with needs_extra("tasks"):
        from opensearchpy import OpenSearch

    try:
        if access.username or "@" in url:
            check_encrypted(url)
        return OpenSearch(
            url,
            ssl_context=tls_context(access, setting),
            timeout=timeout_seconds,
            pool_maxsize=connections,
            max_retries=1,
            http_auth=read_login(access, setting),
        )
    except (TypeError, ValueError):
        raise CmspopError(f"{without_login(url)} is not an address, such as https://HOST:9200") from None
