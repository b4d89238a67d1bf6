"""Numbered Rucio datasets, `[NAME-]wXsYpZnNNNN`, which MetaCat can list too."""

import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from typing import Any

from rucio.common import exception
from rucio.common.checksum import adler32, md5

from cmspop.clients.retries import with_retries
from cmspop.clients.rucio import RucioServer
from cmspop.errors import CmspopError, DataError
from cmspop.outputs.metacat import MetaCat
from cmspop.outputs.model import (
    DONE_KEY,
    RUCIO,
    Dataset,
    LocalFile,
    Place,
    Series,
    check_format,
    counted_elsewhere,
)
from cmspop.outputs.patterns import RUCIO_NAME
from cmspop.outputs.rse import Rse, open_rse
from cmspop.outputs.transfer import transfer
from cmspop.settings.outputs import RucioSettings

_FORMAT_VERSION = 1  # Of the metadata on a dataset.
_TIMEOUT_SECONDS = 120
_MAX_NAME_LENGTH = 250


def _may_be_a_race(error: BaseException) -> bool:
    """Rucio answers the loser of two simultaneous inserts with a bare exception. Folders on an RSE race too."""
    kinds = (exception.RucioException, exception.DatabaseException, exception.Duplicate, OSError)
    return type(error) in (*kinds, exception.DataIdentifierAlreadyExists, exception.FileAlreadyExists)


@contextmanager
def open_rucio(server: RucioServer, scope: str, settings: RucioSettings) -> Iterator["RucioStore"]:
    with server.naming_failures(), ExitStack() as cleanup:
        yield RucioStore(server.log_in(_TIMEOUT_SECONDS), scope, settings, cleanup)


class RucioStore:
    def __init__(self, client: Any, scope: str, settings: RucioSettings, cleanup: ExitStack) -> None:
        self._client, self._scope, self._settings, self._cleanup = client, scope, settings, cleanup
        self._checksums: dict[str, dict[str, str]] = {}

    @cached_property
    def _rse(self) -> Rse:
        return self._cleanup.enter_context(open_rse(self._client, self._settings))

    @cached_property
    def _metacat(self) -> MetaCat | None:
        return MetaCat(self._settings.metacat) if self._settings.metacat else None

    def _did(self, name: str) -> dict[str, str]:
        return {"scope": self._scope, "name": name}

    def _describe(self, file: LocalFile) -> dict[str, Any]:
        if file.fingerprint not in self._checksums:
            self._checksums[file.fingerprint] = {"adler32": adler32(file.path), "md5": md5(file.path)}
            file.check_unchanged()
        return {**self._did(file.name), "bytes": file.size, **self._checksums[file.fingerprint]}

    def claim(self, series: Series, ledger_id: str, is_known: bool) -> None:
        self._rse.path_of(self._scope, _name(series, 1))  # An unusable RSE shows before anything is created.
        self.create(series, 1, ledger_id)

    def check(self, files: Sequence[LocalFile]) -> None:
        self._checksums.clear()
        for file in files:
            if not RUCIO_NAME.fullmatch(file.name) or len(file.name) > _MAX_NAME_LENGTH:
                raise DataError(f"{file.path}: a Rucio name has up to {_MAX_NAME_LENGTH} letters, digits and ._-")
        self._check_names_are_ours(files)

    def _check_names_are_ours(self, files: Sequence[LocalFile]) -> None:
        """A file name is unique in its scope, so another workflow may have taken it."""
        by_name = {file.name: file for file in files}
        with suppress(exception.DataIdentifierNotFound):
            for known in self._client.get_metadata_bulk([self._did(name) for name in by_name]):
                ours = self._describe(file := by_name[known["name"]])
                if known["did_type"] != "FILE" or any(
                    known[key] not in (None, ours[key]) for key in ("bytes", "adler32", "md5")
                ):
                    raise file.name_is_taken(f"the Rucio scope {self._scope}")

    def create(self, series: Series, number: int, ledger_id: str) -> None:
        with_retries(partial(self._create, series, number, ledger_id), _may_be_a_race)

    def _create(self, series: Series, number: int, ledger_id: str) -> None:
        name = _name(series, number)
        try:
            metadata = self._client.get_metadata(self._scope, name, plugin="JSON")
        except exception.DataIdentifierNotFound:
            metadata = {}
        if not metadata:
            metadata = {**series.metadata(number), "cmspop_ledger": ledger_id, "cmspop_format": _FORMAT_VERSION}
            try:
                # One call, so that no kill leaves a dataset without its metadata or rule.
                self._client.add_dataset(self._scope, name, meta=metadata, rules=self._rules())
            except exception.ScopeNotFound:
                raise CmspopError(f"Rucio has no scope {self._scope}: check the setting `outputs.rucio`") from None
            except exception.DataIdentifierAlreadyExists:
                metadata = self._client.get_metadata(self._scope, name, plugin="JSON")
        check_format(metadata.get("cmspop_format", 0), _FORMAT_VERSION, series.dataset(number))
        if metadata.get("cmspop_ledger") != ledger_id:
            raise counted_elsewhere(series)
        if self._metacat:
            self._metacat.create(series, number)

    def _rules(self) -> list[dict[str, Any]]:
        if (rule := self._settings.rule) is None:
            return []
        return [
            {
                "account": self._client.account or self._client.whoami()["account"],
                "rse_expression": rule.rse_expression,
                "copies": rule.copies,
                "grouping": "DATASET",
                "lifetime": rule.lifetime_days and rule.lifetime_days * 86400,
            }
        ]

    def contents(self, series: Series, number: int) -> dict[str, int]:
        """Asks only the catalogue, because rules may have moved the files off the RSE that they were uploaded to."""
        return {file["name"]: file["bytes"] for file in self._client.list_content(self._scope, _name(series, number))}

    def missing(self, series: Series, number: int, places: Sequence[Place]) -> list[Place]:
        held = self.contents(series, number)
        return [place for place in places if place.file.name not in held]

    def store(self, series: Series, number: int, places: Sequence[Place]) -> None:
        with_retries(partial(self._store, series, number, places), _may_be_a_race)

    def _store(self, series: Series, number: int, places: Sequence[Place]) -> None:
        files, rse = [self._describe(place.file) for place in places], self._settings.rse
        # Registering them first, as being copied, claims their names before any byte is written.
        self._client.add_replicas(rse, [{**file, "state": "C"} for file in files], ignore_availability=False)
        self._check_names_are_ours([place.file for place in places])
        for place in places:
            target = self._rse.path_of(self._scope, place.file.name)
            transfer(self._rse.files, place, f"{target.rpartition('/')[0]}/upload-{_draft_tag(series)}-", target)
        self._client.update_replicas_states(rse, [{**self._did(file["name"]), "state": "A"} for file in files])
        attachment = {**self._did(_name(series, number)), "dids": files}
        self._client.attach_dids_to_dids([attachment], ignore_duplicate=True)
        if self._metacat:
            self._metacat.add(series.dataset(number), files)

    def datasets(self, workflow: int) -> list[Dataset]:
        found = []
        # The wildcard only narrows the search: it cannot tell `w1s1p1` from `draw1s1p10`.
        for name in list(self._client.list_dids(self._scope, [{"name": f"*w{workflow}s*p*n*"}], did_type="dataset")):
            if not (parts := re.fullmatch(rf"(?:(.+)-)?w{workflow}s([0-9]+)p([0-9]+)n([0-9]+)", name)):
                continue
            metadata = self._client.get_metadata(self._scope, name, plugin="JSON")
            if "cmspop_format" not in metadata:
                continue
            check_format(metadata["cmspop_format"], _FORMAT_VERSION, f"{self._scope}:{name}")
            # An open dataset reports no length unless Rucio is asked to count.
            state = self._client.get_did(self._scope, name, dynamic_depth="FILE")
            series = Series(RUCIO + self._scope, parts[1] or "", workflow, int(parts[2]), int(parts[3]))
            complete = not state["open"] and DONE_KEY in metadata
            found.append(Dataset(series, int(parts[4]), int(state["length"] or 0), complete))
        return found

    def complete(self, series: Series, datasets: Sequence[Dataset]) -> None:
        for dataset in datasets:
            name = _name(series, dataset.number)
            with suppress(exception.UnsupportedOperation):  # It is closed already.
                self._client.close(self._scope, name)
            if self._metacat:
                self._metacat.complete(dataset)
            self._client.set_metadata(self._scope, name, DONE_KEY, True)


def _name(series: Series, number: int) -> str:
    return series.dataset(number).partition(":")[2]


def _draft_tag(series: Series) -> str:
    """Keeps apart the drafts of a file that goes into two series."""
    return f"{zlib.crc32(str(series).encode()):08x}"
