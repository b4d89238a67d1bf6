"""A WebDAV server as a tree of files. A path is the path of a URL, before quoting."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit
from xml.etree.ElementTree import ParseError

import httpx
from webdav4.client import Client, ClientError, HTTPError, ResourceAlreadyExists, ResourceConflict, ResourceNotFound

from cmspop.clients.http import http_client, read_login
from cmspop.errors import CmspopError
from cmspop.outputs.model import LocalFile, new_fingerprint
from cmspop.outputs.patterns import normal_url
from cmspop.settings.base import read_secret
from cmspop.settings.outputs import WebDavAccess

TIMEOUT_SECONDS = 300
_SETTING = "outputs.webdav"
_CHUNK_BYTES = 1 << 20


@contextmanager
def open_webdav(url: str, logins: dict[str, WebDavAccess]) -> Iterator["WebDavTree"]:
    # A login goes only to the URLs that it is given for, whatever a pattern names.
    by_url = {normal_url(key): access for key, access in logins.items()}
    nearest = max((key for key in by_url if f"{url}/".startswith(f"{key}/")), key=len, default="")
    access = by_url.get(nearest, WebDavAccess())

    with http_client(access, _SETTING, TIMEOUT_SECONDS) as http:
        if login := read_login(access, _SETTING):
            http.auth = login
        if access.token_file:
            token = read_secret(access.token_file, f"{_SETTING}.token_file").strip()
            if not (token and token.isascii() and token.isprintable()):  # httpx would refuse it too, but quote it.
                raise CmspopError(f"{access.token_file} must hold one token on one line")
            http.headers["Authorization"] = f"Bearer {token}"
        server = urlsplit(url)._replace(path="").geturl()
        yield WebDavTree(server, http, login_source=f"its login in the setting `{_SETTING}`")


class _Body:
    """A file that can be sent twice: dCache and EOS redirect a PUT to the node that takes the data."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __iter__(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")


class WebDavTree:
    unsafe_characters = "?;"  # WsgiDAV, for one, cuts the target of a MOVE short at these, even when they are quoted.

    def __init__(self, server: str, http: httpx.Client, login_source: str) -> None:
        """`login_source` is what the user is told to check if the server refuses the login."""
        self._server, self._client, self._login_source = server, Client(server, http_client=http), login_source

    @contextmanager
    def _as_os_errors(self, path: str) -> Iterator[str]:
        """Yield the path quoted, as webdav4 passes `%`, `?` and `#` on as they are."""
        url = self._server + quote(path)
        try:
            yield quote(path)
        except (ResourceNotFound, ResourceConflict):
            raise FileNotFoundError(errno.ENOENT, "No such file or folder", url) from None
        except ResourceAlreadyExists:
            raise FileExistsError(errno.EEXIST, "File exists", url) from None
        except (HTTPError, httpx.HTTPStatusError) as error:
            answer = f"the WebDAV server answered {error.response.status_code} {error.response.reason_phrase}"
            if error.response.status_code in (401, 403):
                answer += f": check {self._login_source}"
            raise OSError(errno.EIO, answer, url) from None
        except httpx.RequestError as error:
            raise OSError(errno.EIO, f"cannot reach the WebDAV server: {error}", url) from None
        except ClientError as error:
            raise OSError(errno.EIO, str(error), url) from None
        except (ValueError, ParseError):
            raise OSError(errno.EIO, "the server's answer is not WebDAV", url) from None

    def make_folder(self, path: str) -> None:
        if self.size(path) is not None:
            return
        if (parent := str(PurePosixPath(path).parent)) != path:
            self.make_folder(parent)
        with suppress(FileExistsError), self._as_os_errors(path) as quoted:
            self._client.mkdir(quoted)

    def list_folder(self, path: str) -> dict[str, int | None]:
        with suppress(FileNotFoundError), self._as_os_errors(path) as quoted:
            entries = self._client.propfind(quoted, headers={"Depth": "1"}, follow_redirects=True).responses.values()
            return {
                PurePosixPath(entry.path).name: None
                if entry.properties.collection
                else entry.properties.content_length or 0
                for entry in entries
                if PurePosixPath(entry.path) != PurePosixPath(path)
            }
        return {}

    def size(self, path: str) -> int | None:
        with suppress(FileNotFoundError), self._as_os_errors(path) as quoted:
            (entry,) = self._client.propfind(quoted, headers={"Depth": "0"}, follow_redirects=True).responses.values()
            return entry.properties.content_length or 0
        return None

    def has_content(self, path: str, file: LocalFile) -> bool:
        fingerprint = new_fingerprint()
        with (
            self._as_os_errors(path) as quoted,
            self._client.http.stream("GET", self._server + quoted, follow_redirects=True) as response,
        ):
            for chunk in response.raise_for_status().iter_bytes():
                fingerprint.update(chunk)
        return bool(fingerprint.hexdigest() == file.fingerprint)

    def upload(self, source: Path, path: str) -> None:
        headers = {"Content-Length": str(source.stat().st_size)}
        with self._as_os_errors(path) as quoted:
            put = partial(self._client.request, "PUT", quoted, headers=headers, follow_redirects=True)
            self._client.with_retry(lambda: put(content=_Body(source)))

    def rename(self, source: str, target: str) -> None:
        with self._as_os_errors(target) as quoted:
            self._client.move(quote(source), quoted, overwrite=False)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError), self._as_os_errors(path) as quoted:
            self._client.remove(quoted)
