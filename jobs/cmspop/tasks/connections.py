"""Reaching the web services: verified TLS, logins from files, and addresses that are safe to show."""

import importlib
import re
import ssl
from pathlib import Path
from typing import TYPE_CHECKING

from cmspop.errors import CmspopError
from cmspop.extras import needs_extra
from cmspop.settings.base import read_secret
from cmspop.settings.tasks import Access, TasksSettings

if TYPE_CHECKING:
    from opensearchpy import OpenSearch


def require_extra(module: str) -> None:
    with needs_extra("tasks"):
        importlib.import_module(module)


def without_login(url: str) -> str:
    return re.sub(r"//.*@", "//", url)


def login(access: Access, setting: str) -> tuple[str, str] | None:
    if access.username is None or access.password_file is None:
        return None
    return access.username, read_secret(access.password_file, f"{setting}.password_file")


def tls_context(access: Access, setting: str) -> ssl.SSLContext:
    ca_file, certificate, key = (
        Path(path).expanduser() if path else None for path in (access.ca_file, access.certificate, access.key)
    )
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise CmspopError(f"cannot load {ca_file}, named by the setting `{setting}.ca_file`: {error}") from None
    if certificate:
        try:
            context.load_cert_chain(certificate, key, password="")  # An encrypted key fails, and does not prompt.
        except OSError as error:
            raise CmspopError(
                f"cannot load {certificate} and its unencrypted key, named by the setting `{setting}`: {error}"
            ) from None
    return context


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
