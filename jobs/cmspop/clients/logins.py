"""What a web service's client needs from its `Access`: a login from files, and verified TLS."""

import ssl
from pathlib import Path

from cmspop.errors import CmspopError
from cmspop.settings.access import Access
from cmspop.settings.base import read_secret


def login(access: Access, setting: str) -> tuple[str, str] | None:
    if access.username is None or access.password_file is None:
        return None
    return access.username, read_secret(access.password_file, f"{setting}.password_file")


def tls_context(access: Access, setting: str) -> ssl.SSLContext:
    ca, certificate, key = (
        Path(path).expanduser() if path else None for path in (access.ca, access.certificate, access.key)
    )
    try:
        context = ssl.create_default_context(capath=ca) if ca and ca.is_dir() else ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise CmspopError(f"cannot load {ca}, named by the setting `{setting}.ca`: {error.strerror}") from None
    if certificate:
        try:
            context.load_cert_chain(certificate, key, password="")  # An encrypted key fails, and does not prompt.
        except OSError as error:
            raise CmspopError(
                f"cannot load {certificate} and its unencrypted key, named by the setting `{setting}`: {error.strerror}"
            ) from None
    return context
