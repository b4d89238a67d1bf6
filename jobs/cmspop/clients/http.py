"""Reaching a web service. TLS is always verified, and the login comes from the service's `Access`."""

import re
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from cmspop.clients.extras import needs_extra
from cmspop.errors import CmspopError
from cmspop.settings.access import Access
from cmspop.settings.base import read_secret

if TYPE_CHECKING:
    import httpx

_LONGEST_CONNECT_SECONDS = 15
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def http_client(access: Access, setting: str, timeout_seconds: float) -> "httpx.Client":
    """`setting` names `access` in messages. The caller adds the password, since services take it in different ways."""
    import httpx  # Slow to import, and many commands reach no server.

    return httpx.Client(
        verify=tls_context(access, setting),
        timeout=httpx.Timeout(timeout_seconds, connect=min(timeout_seconds, _LONGEST_CONNECT_SECONDS)),
        # A proxy from the environment would take an unencrypted loopback request, and its password, off this host.
        mounts={f"all://[{host}]" if ":" in host else f"all://{host}": None for host in _LOOPBACK},
    )


@contextmanager
def form_poster(
    url: str, access: Access, setting: str, timeout_seconds: float, connections: int
) -> Iterator[Callable[[dict[str, str]], str]]:
    """Posts forms to `url` in one session, from any thread, and returns each reply's text. It uses no proxy.

    It is for many thousand small requests. With `http_client`, a sync of the task catalogue takes a fifth longer.
    """
    with needs_extra("tasks"):
        import urllib3

    timeout = urllib3.Timeout(read=timeout_seconds, connect=min(timeout_seconds, _LONGEST_CONNECT_SECONDS))
    tls, session = tls_context(access, setting), dict[str, str]()
    with urllib3.PoolManager(ssl_context=tls, timeout=timeout, maxsize=connections, retries=False) as pool:

        def post(form: dict[str, str]) -> str:
            reply = pool.request("POST", url, fields=form, headers=session.copy(), encode_multipart=False)
            if reply.status != HTTPStatus.OK:
                raise ConnectionError(f"HTTP {reply.status} {reply.reason}")
            if cookies := reply.headers.getlist("Set-Cookie"):
                session["Cookie"] = "; ".join(cookie.partition(";")[0] for cookie in cookies)
            return reply.data.decode(errors="replace")

        yield post


def read_login(access: Access, setting: str) -> tuple[str, str] | None:
    """The user name and the password, if there are any."""
    if access.username is None or access.password_file is None:
        return None
    return access.username, read_secret(access.password_file, f"{setting}.password_file")


def without_login(url: str) -> str:
    return re.sub(r"//.*@", "//", url)


def check_encrypted(url: str) -> None:
    """Call this before a password, a token or a user's file is sent to `url`."""
    parts = urlsplit(url)
    if parts.scheme == "http" and parts.hostname not in _LOOPBACK:
        raise CmspopError(f"{without_login(url)} is not encrypted: use https://")


def tls_context(access: Access, setting: str) -> ssl.SSLContext:
    ca, certificate, key = (
        Path(path).expanduser() if path else None for path in (access.ca, access.certificate, access.key)
    )
    try:
        context = ssl.create_default_context(capath=ca) if ca and ca.is_dir() else ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise CmspopError(f"cannot load the authorities {ca} for `{setting}.ca`: {error.strerror}") from None
    if certificate:
        try:
            context.load_cert_chain(certificate, key, password="")  # An encrypted key fails, and does not prompt.
        except OSError as error:
            raise CmspopError(
                f"cannot load {certificate} and its unencrypted key for `{setting}`: {error.strerror}"
            ) from None
    return context
