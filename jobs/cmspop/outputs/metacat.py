"""Each Rucio dataset is also declared in MetaCat, with the same name, files and metadata, under its scope."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import requests
from jwt import InvalidTokenError
from metacat.webapi import MetaCatClient
from metacat.webapi.webapi import AlreadyExistsError, WebAPIError

from cmspop.clients.http import check_encrypted
from cmspop.errors import CmspopError, DataError
from cmspop.outputs.model import DONE_KEY, Dataset, Series
from cmspop.settings.base import read_secret
from cmspop.settings.outputs import MetaCatSettings

_TIMEOUT_SECONDS = 60
_CATEGORY = "cmspop"  # MetaCat refuses a metadata key without a category.


class MetaCat:
    def __init__(self, settings: MetaCatSettings) -> None:
        self._url = settings.url.rstrip("/")
        check_encrypted(self._url)
        token = settings.token_file and read_secret(settings.token_file, "token_file")
        try:
            self._client = MetaCatClient(self._url, token=token, timeout=_TIMEOUT_SECONDS)
        except InvalidTokenError:
            raise CmspopError(f"{settings.token_file} does not hold a MetaCat token") from None
        self._client.DefaultTimeout = _TIMEOUT_SECONDS  # For how long it retries a server that says it is busy.

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except WebAPIError as error:
            answer = "refused the token" if error.StatusCode == 401 else f"answered {error.StatusCode}"
            raise CmspopError(f"MetaCat at {self._url} {answer}: {' '.join(str(error).split())[:300]}") from None
        except requests.RequestException:
            raise CmspopError(f"cannot reach MetaCat at {self._url}") from None

    def create(self, series: Series, number: int) -> None:
        metadata = {f"{_CATEGORY}.{key}": value for key, value in series.metadata(number).items()}
        with self._naming_failures(), suppress(AlreadyExistsError):
            self._client.create_dataset(series.dataset(number), metadata=metadata)

    def add(self, dataset: str, rucio_files: Sequence[dict[str, Any]]) -> None:
        files = {
            file["name"]: {
                "namespace": file["scope"],
                "name": file["name"],
                "size": file["bytes"],
                "checksums": {"adler32": file["adler32"], "md5": file["md5"]},
            }
            for file in rucio_files
        }
        with self._naming_failures():
            while files:
                # MetaCat declares all files or none. Those that it already knows are attached, and the rest retried.
                try:
                    self._client.declare_files(dataset, list(files.values()))
                    return
                except AlreadyExistsError:
                    if not (known := list(self._client.get_files(list(files.values()), False, False))):
                        raise
                for theirs in known:
                    _check_same(files.pop(theirs["name"]), theirs)
                self._client.add_files(dataset, [{"fid": file["fid"]} for file in known])

    def complete(self, dataset: Dataset) -> None:
        self.create(dataset.series, dataset.number)  # A killed put may have created it in Rucio only.
        with self._naming_failures():
            self._client.update_dataset(dataset.name, metadata={f"{_CATEGORY}.{DONE_KEY}": True}, frozen=True)


def _check_same(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    checksums = ours["checksums"] | (theirs.get("checksums") or {})
    if theirs["size"] != ours["size"] or not ours["checksums"].items() <= checksums.items():
        raise DataError(f"MetaCat knows {ours['namespace']}:{ours['name']} with other content, which is kept")
