"""The files of a Rucio storage element, through the protocol that Rucio prescribes for it.

Rucio's `UploadClient` does not serve: it registers file by file, and two puts of a file would share one draft.
"""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rucio.common.checksum import adler32
from rucio.common.exception import RucioException
from rucio.rse import rsemanager

from cmspop.errors import CmspopError
from cmspop.outputs.model import LocalFile


class RseFiles:
    def __init__(self, client: Any, rse: str) -> None:
        self._rse, about = rse, client.get_rse(rse)
        if not about["availability_write"]:
            raise CmspopError(f"the RSE {rse} is closed for writing")
        if not about["deterministic"] or about["sign_url"]:
            raise CmspopError(f"the RSE {rse} is not deterministic or needs signed URLs: upload to another one")
        # As in Rucio's own upload, storage is shown the token only if it is a JWT.
        token = client.auth_token if client.auth_token.count(".") == 2 else None
        self._protocol = rsemanager.create_protocol(about, "write", auth_token=token)
        if not self._protocol.renaming:
            raise CmspopError(f"the RSE {rse} cannot rename files, so a killed upload would leave half a file")
        self._protocol.connect()

    def close(self) -> None:
        self._protocol.close()

    @contextmanager
    def _as_os_errors(self, path: str) -> Iterator[None]:
        try:
            yield
        # Rucio's protocols let a KeyError escape when they cannot make a folder.
        except (RucioException, KeyError) as error:
            cause = " ".join(str(error.__context__ if isinstance(error, KeyError) else error).split())
            raise OSError(errno.EIO, f"the RSE {self._rse} failed: {cause}", path) from None

    def path_of(self, scope: str, name: str) -> str:
        (path,) = self._protocol.lfns2pfns({"scope": scope, "name": name}).values()
        return str(path)

    def size(self, path: str) -> int | None:
        with self._as_os_errors(path):
            return int(self._protocol.stat(path)["filesize"]) if self._protocol.exists(path) else None

    def has_content(self, path: str, file: LocalFile) -> bool:
        with self._as_os_errors(path):
            checksum = self._protocol.stat(path).get("adler32")
        # Not every protocol gives one. The catalogue's entry, which matches the file, then speaks for it.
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
