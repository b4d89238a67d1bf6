"""The files of a Rucio storage element, through the protocol that Rucio prescribes for it.

Rucio's `UploadClient` is not used: it registers one file at a time, and two puts of a file would share one draft.
"""

import errno
import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from rucio.common.checksum import adler32
from rucio.common.exception import MissingDependency, RucioException
from rucio.rse import rsemanager
from rucio.rse.protocols import webdav
from rucio.rse.translation import RSEDeterministicTranslation

from cmspop.clients.http import check_encrypted, http_client
from cmspop.errors import CmspopError
from cmspop.outputs.model import LocalFile
from cmspop.outputs.transfer import Files
from cmspop.outputs.webdav import TIMEOUT_SECONDS, WebDavTree
from cmspop.settings.access import Access
from cmspop.settings.outputs import RucioSettings

_GRID_AUTHORITIES = "/etc/grid-security/certificates"


@dataclass(frozen=True)
class Rse:
    files: Files
    url_of: Callable[[str, str], str]  # Takes a file's scope and name.

    def path_of(self, scope: str, name: str) -> str:
        url = self.url_of(scope, name)
        return self.files.path_at(url) if isinstance(self.files, _WebDavFiles) else url


@contextmanager
def open_rse(client: Any, settings: RucioSettings) -> Iterator[Rse]:
    name, about = settings.rse, client.get_rse(settings.rse)
    if not about["deterministic"] or about["sign_url"]:
        raise CmspopError(f"the RSE {name} is not deterministic or needs signed URLs: upload to another one")
    # As in Rucio's own upload, the storage gets the token only if it is a JWT.
    token = client.auth_token if client.auth_token.count(".") == 2 else None
    try:
        protocol = rsemanager.create_protocol(about, "write", auth_token=token)
    except MissingDependency as error:
        raise CmspopError(_lacking_library(name, str(error))) from None
    if not protocol.renaming:
        raise CmspopError(f"the RSE {name} cannot rename files, so a killed upload would leave half a file")

    def url_of(scope: str, file_name: str) -> str:
        if RSEDeterministicTranslation.supports(about["lfn2pfn_algorithm"]):
            (url,) = protocol.lfns2pfns({"scope": scope, "name": file_name}).values()
        else:
            # Only the server knows CMS's way of finding a path. The protocol would ask it with a client of its own.
            (url,) = client.lfns2pfns(name, [f"{scope}:{file_name}"], scheme=protocol.attributes["scheme"]).values()
        return str(url)

    if isinstance(protocol, webdav.Default):
        with _open_webdav(protocol.attributes, settings, token) as files:
            yield Rse(files, url_of)
    else:
        protocol.connect()
        with closing(protocol):
            yield Rse(ProtocolFiles(protocol, name), url_of)


def _lacking_library(rse: str, cause: str) -> str:
    if "gfal2" not in cause:
        return f"the RSE {rse} needs a library that is not installed: {' '.join(cause.split())}"
    return (
        f"the RSE {rse} is reached through gfal, and Python cannot import gfal2: install gfal2 with its Python "
        "bindings (gfal2-python), or upload to another RSE"
    )


@contextmanager
def _open_webdav(door: dict[str, Any], settings: RucioSettings, token: str | None) -> Iterator[Files]:
    """Our own WebDAV client stands in for Rucio's, which sends the token to a server that it has not verified."""
    server = f"{door['scheme'].replace('dav', 'http')}://{door['hostname']}:{door['port']}"
    check_encrypted(server)
    access = Access(
        ca=settings.ca or _grid_path("X509_CERT_DIR", _GRID_AUTHORITIES),
        certificate=_grid_path("X509_USER_PROXY", f"/tmp/x509up_u{os.geteuid()}"),
    )
    with http_client(access, "outputs.rucio", TIMEOUT_SECONDS) as http:
        if token:
            http.headers["Authorization"] = f"Bearer {token}"
        files = _WebDavFiles(server, http, login_source="the Rucio token or the proxy in $X509_USER_PROXY")
        files.size(door["prefix"])  # An untrusted server or a refused login shows before anything is created.
        yield files


def _grid_path(variable: str, standard: str) -> str | None:
    return os.environ.get(variable) or (standard if Path(standard).exists() else None)


class _WebDavFiles(WebDavTree):
    def path_at(self, url: str) -> str:
        if urlsplit(url).hostname != urlsplit(self._server).hostname:
            raise CmspopError(f"Rucio wants a file at {url}, which is not on the RSE's server {self._server}")
        return re.sub("/+", "/", urlsplit(url).path)

    def upload(self, source: Path, path: str) -> None:
        self.make_folder(str(PurePosixPath(path).parent))  # Rucio spreads files over folders, by a hash of the name.
        super().upload(source, path)


class ProtocolFiles:
    """Files through one of Rucio's own protocol classes. Their paths are whole URLs."""

    def __init__(self, protocol: Any, rse: str) -> None:
        self._protocol, self._rse = protocol, rse

    @contextmanager
    def _as_os_errors(self, path: str) -> Iterator[None]:
        try:
            yield
        # Rucio's protocols let a KeyError escape when they cannot make a folder.
        except (RucioException, KeyError) as error:
            cause = " ".join(str(error.__context__ if isinstance(error, KeyError) else error).split())
            raise OSError(errno.EIO, f"the RSE {self._rse} failed: {cause}", path) from None

    def size(self, path: str) -> int | None:
        with self._as_os_errors(path):
            return int(self._protocol.stat(path)["filesize"]) if self._protocol.exists(path) else None

    def has_content(self, path: str, file: LocalFile) -> bool:
        with self._as_os_errors(path):
            checksum = self._protocol.stat(path).get("adler32")
        # Not every protocol gives a checksum. The catalogue's checksum has already been compared with the file.
        return checksum is None or int(checksum, 16) == int(adler32(file.path), 16)

    def upload(self, source: Path, path: str) -> None:
        with self._as_os_errors(path):
            self._protocol.put(source.name, path, str(source.absolute().parent))

    def rename(self, source: str, target: str) -> None:
        with self._as_os_errors(target):
            if self._protocol.exists(target):
                raise FileExistsError(errno.EEXIST, "File exists", target)
            self._protocol.rename(source, target)

    def remove(self, path: str) -> None:
        with self._as_os_errors(path):
            if self._protocol.exists(path):
                self._protocol.delete(path)
