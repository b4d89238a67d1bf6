"""The HTTP client of every web service. It always verifies TLS, and takes its login from the service's `Access`."""

import re
import ssl
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from cmspop.errors import CmspopError
from cmspop.settings.access import Access
from cmspop.settings.base import read_secret

if TYPE_CHECKING:
    import httpx

_LONGEST_CONNECT_SECONDS = 15
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def http_client(access: Access, setting: str, timeout_seconds: float, connections: int = 20) -> "httpx.Client":
    """`setting` names `access` in messages. The caller adds the password, since services take it in different ways."""
    import httpx  # Slow to import, and many commands reach no server.

    return httpx.Client(
        verify=tls_context(access, setting),
        timeout=httpx.Timeout(timeout_seconds, connect=min(timeout_seconds, _LONGEST_CONNECT_SECONDS)),
        # A proxy from the environment would take an unencrypted loopback request, and its password, off this host.
        mounts={f"all://[{host}]" if ":" in host else f"all://{host}": None for host in _LOOPBACK},
        limits=httpx.Limits(max_keepalive_connections=connections),
    )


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
