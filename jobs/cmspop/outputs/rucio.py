"""Numbered Rucio datasets, which MetaCat can list too."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from typing import Any

from rucio.common import exception
from rucio.common.checksum import adler32, md5

from cmspop.clients.retries import with_retries
from cmspop.clients.rucio import RucioServer, one_line
from cmspop.errors import CmspopError, DataError
from cmspop.outputs.metacat import MetaCat
from cmspop.outputs.model import (
    DONE_KEY,
    Dataset,
    LocalFile,
    Place,
    Series,
    check_format,
    counted_elsewhere,
)
from cmspop.outputs.rse import Rse, open_rse
from cmspop.outputs.rucio_names import check_name, dataset_name, file_name, parse_dataset_name
from cmspop.outputs.transfer import transfer
from cmspop.settings.outputs import RucioSettings, RuleSettings

_FORMAT_VERSION = 1  # Of the metadata on a dataset.
_TIMEOUT_SECONDS = 120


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

    def _describe(self, series: Series, number: int, file: LocalFile) -> dict[str, Any]:
        if file.fingerprint not in self._checksums:
            self._checksums[file.fingerprint] = {"adler32": adler32(file.path), "md5": md5(file.path)}
            file.check_unchanged()
        name = file_name(self._settings, series, number, file.name)
        return {**self._did(name), "bytes": file.size, **self._checksums[file.fingerprint]}

    def claim(self, series: Series, ledger_id: str, is_known: bool) -> None:
        # Mistaken settings and an unusable RSE show before anything is created.
        if series.has_cms_names and self._settings.metacat:
            raise CmspopError(f"MetaCat cannot list {series.prefix}: remove the setting `outputs.rucio.metacat`")
        if not self._client.get_rse(self._settings.rse)["availability_write"]:
            raise CmspopError(f"the RSE {self._settings.rse} is closed for writing")
        self._rse.path_of(self._scope, file_name(self._settings, series, 1, "file"))
        _ = self._metacat
        self.create(series, 1, ledger_id)

    def check(self, series: Series, files: Sequence[LocalFile]) -> None:
        self._checksums.clear()
        for file in files:
            check_name(self._settings, series, file)
        if not series.has_cms_names:  # A CMS file name holds its series, so no other workflow can have taken it.
            self._check_names_are_ours(series, 1, files)

    def _check_names_are_ours(self, series: Series, number: int, files: Sequence[LocalFile]) -> None:
        """A file name is unique in its scope, so another workflow may have taken it."""
        by_name = {file_name(self._settings, series, number, file.name): file for file in files}
        with suppress(exception.DataIdentifierNotFound):
            # CMS's Rucio refuses the question unless each name has a type.
            for known in self._client.get_metadata_bulk([{**self._did(name), "type": "FILE"} for name in by_name]):
                ours = self._describe(series, number, file := by_name[known["name"]])
                if known["did_type"] != "FILE" or any(
                    known[key] not in (None, ours[key]) for key in ("bytes", "adler32", "md5")
                ):
                    raise file.name_is_taken(f"the Rucio scope {self._scope}")

    def create(self, series: Series, number: int, ledger_id: str) -> None:
        with_retries(partial(self._create, series, number, ledger_id), _may_be_a_race)

    def _create(self, series: Series, number: int, ledger_id: str) -> None:
        name = dataset_name(series, number)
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
            except exception.InvalidObject as error:
                raise _refused_name(series, number, error) from None
            except exception.DataIdentifierAlreadyExists:
                metadata = self._client.get_metadata(self._scope, name, plugin="JSON")
        check_format(metadata.get("cmspop_format", 0), _FORMAT_VERSION, series.dataset(number))
        if metadata.get("cmspop_ledger") != ledger_id:
            raise counted_elsewhere(series)
        self._join_container(series, number)
        if self._metacat:
            self._metacat.create(series, number)

    def _join_container(self, series: Series, number: int) -> None:
        """What CMS calls a dataset is a Rucio container, and what it calls a block is a Rucio dataset in it."""
        if series.has_cms_names:
            with suppress(exception.DataIdentifierAlreadyExists):
                self._client.add_container(self._scope, series.prefix)
            with suppress(exception.DuplicateContent):
                self._client.attach_dids(self._scope, series.prefix, [self._did(dataset_name(series, number))])

    def _rules(self) -> list[dict[str, Any]]:
        """Rucio may delete any file that no rule protects, so there is one unless the settings refuse it."""
        if self._settings.rule is False:
            return []
        rule = self._settings.rule if isinstance(self._settings.rule, RuleSettings) else RuleSettings()
        return [
            {
                "account": self._client.account or self._client.whoami()["account"],
                "rse_expression": rule.rse_expression or self._settings.rse,
                "copies": rule.copies,
                "grouping": "DATASET",
                "lifetime": rule.lifetime_days and rule.lifetime_days * 86400,
            }
        ]

    def contents(self, series: Series, number: int) -> dict[str, int]:
        with suppress(exception.DataIdentifierNotFound):
            files = self._client.list_content(self._scope, dataset_name(series, number))
            return {_base_name(file): file["bytes"] for file in files}
        return {}

    def verified_contents(self, series: Series, number: int) -> dict[str, int]:
        return self._surviving(series, number, self.contents(series, number))

    def _surviving(self, series: Series, number: int, names: Collection[str]) -> dict[str, int]:
        """The sizes of those of the files that are in the dataset and still have a copy.

        Rucio's word is taken for a copy on another RSE, where a rule may have moved the file.
        """
        sizes = {}
        for file in list(self._client.list_replicas([self._did(dataset_name(series, number))], all_states=True)):
            holders = {rse for rse, state in file.get("states", {}).items() if state == "AVAILABLE"}
            if holders and (name := _base_name(file)) in names:
                is_only_here = holders == {self._settings.rse}
                size = (
                    self._rse.files.size(self._rse.path_of(self._scope, file["name"]))
                    if is_only_here
                    else file["bytes"]
                )
                if size is not None:
                    sizes[name] = size
        return sizes

    def missing(self, series: Series, number: int, places: Sequence[Place]) -> list[Place]:
        held = self._surviving(series, number, {place.file.name for place in places})
        return [place for place in places if held.get(place.file.name) != place.file.size]

    def store(self, series: Series, number: int, places: Sequence[Place]) -> None:
        with_retries(partial(self._store, series, number, places), _may_be_a_race)

    def _store(self, series: Series, number: int, places: Sequence[Place]) -> None:
        files, rse = [self._describe(series, number, place.file) for place in places], self._settings.rse
        # Registering them first, as being copied, claims their names before any byte is written.
        self._client.add_replicas(rse, [{**file, "state": "C"} for file in files], ignore_availability=False)
        self._check_names_are_ours(series, number, [place.file for place in places])
        for place, file in zip(places, files, strict=True):
            target = self._rse.path_of(self._scope, file["name"])
            transfer(self._rse.files, place, f"{target.rpartition('/')[0]}/upload-{_draft_tag(series)}-", target)
        self._client.update_replicas_states(rse, [{**self._did(file["name"]), "state": "A"} for file in files])
        # A file that is stored again after a loss is still listed, perhaps in a dataset that is closed by now.
        listed = self.contents(series, number) if any(place.confirmed for place in places) else {}
        if new := [file for file in files if _base_name(file) not in listed]:
            attachment = {**self._did(dataset_name(series, number)), "dids": new}
            self._client.attach_dids_to_dids([attachment], ignore_duplicate=True)
            if self._metacat:
                self._metacat.add(series.dataset(number), new)

    def datasets(self, workflow: int) -> list[Dataset]:
        found = []
        # The wildcard only narrows the search: it cannot tell `w1s1p1` from `draw1s1p10`.
        for name in list(self._client.list_dids(self._scope, [{"name": f"*w{workflow}s*p*n*"}], did_type="dataset")):
            if not (parsed := parse_dataset_name(self._scope, workflow, name)):
                continue
            metadata = self._client.get_metadata(self._scope, name, plugin="JSON")
            if "cmspop_format" not in metadata:
                continue
            check_format(metadata["cmspop_format"], _FORMAT_VERSION, f"{self._scope}:{name}")
            # An open dataset reports no length unless Rucio is asked to count.
            state = self._client.get_did(self._scope, name, dynamic_depth="FILE")
            complete = not state["open"] and DONE_KEY in metadata
            found.append(Dataset(*parsed, int(state["length"] or 0), complete))
        return found

    def complete(self, series: Series, datasets: Sequence[Dataset]) -> None:
        for dataset in datasets:
            name = dataset_name(series, dataset.number)
            self._join_container(series, dataset.number)  # A killed put may have left it outside.
            with suppress(exception.UnsupportedOperation):  # It is closed already.
                self._client.close(self._scope, name)
            if self._metacat:
                self._metacat.complete(dataset)
            self._client.set_metadata(self._scope, name, DONE_KEY, True)


def _base_name(file: dict[str, Any]) -> str:
    return str(file["name"]).rpartition("/")[2]


def _refused_name(series: Series, number: int, error: Exception) -> CmspopError:
    return DataError(
        f"Rucio refuses the dataset {series.dataset(number)}. CMS's Rucio needs a destination of the form "
        f"/PRIMARY/PROCESSED/TIER, and most others a plain NAME. It answered: {one_line(error)}"
    )


def _draft_tag(series: Series) -> str:
    """Keeps apart the drafts of a file that goes into two series."""
    return f"{zlib.crc32(str(series).encode()):08x}"
