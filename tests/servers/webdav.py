"""A real WebDAV server, WsgiDAV, with TLS and a password. It comes with the `dev` extra."""

import ssl
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme
from cheroot.ssl.builtin import BuiltinSSLAdapter
from wsgidav.wsgidav_app import WsgiDAVApp

from tests.servers.wsgi import serving

USERNAME, PASSWORD = "tester", "dav-test-only"


@dataclass
class WebDav:
    url: str
    files: Path  # What it serves.
    login: dict  # Its entry in the setting `outputs.webdav`.
    client_certificate: Path


@contextmanager
def webdav(folder, wrap=lambda application: application, by_certificate=False):
    """`wrap` puts WSGI middleware before the server. With `by_certificate`, that is asked for and no password."""
    (files := folder / "served").mkdir(parents=True)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own := folder / "server.pem")
    authority.issue_cert("tester.example").private_key_and_cert_chain_pem.write_to_path(client := folder / "client.pem")
    (password := folder / "password").write_text(f"{PASSWORD}\n")
    tls = BuiltinSSLAdapter(str(own), str(own), str(ca))
    if by_certificate:
        tls.context.verify_mode = ssl.CERT_REQUIRED
    application = WsgiDAVApp(
        {
            "provider_mapping": {"/": str(files)},
            "simple_dc": {"user_mapping": {"*": by_certificate or {USERNAME: {"password": PASSWORD}}}},
            "http_authenticator": {"accept_basic": True, "accept_digest": False, "default_to_digest": False},
            "logging": {"enable": False},
            "verbose": 0,
        }
    )
    with serving(wrap(application), tls) as url:
        yield WebDav(url, files, {"username": USERNAME, "password_file": str(password), "ca": str(ca)}, client)
