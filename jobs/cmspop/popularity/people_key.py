"""The secret with which users' names are hashed. All days of an output share it, so their hashes can be compared."""

import hashlib
import secrets
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from cmspop.archive.folders import day_folders_in
from cmspop.errors import CmspopError, DataError
from cmspop.popularity.layout import PEOPLE_PATTERN
from cmspop.storage import Storage, records
from cmspop.storage.locks import owner_stamp

_FOLDER, _FILE = ".people-key", "key.json"
_KEY_BYTES = 32


class _Stored(records.Record):
    secret: bytes


@dataclass(frozen=True)
class PeopleKey:
    secret: bytes = field(repr=False)

    @property
    def id(self) -> str:
        """It tells keys apart, and gives nothing away."""
        return hashlib.blake2b(key=self.secret, person=b"key id", digest_size=6).hexdigest()

    def hash(self, name: bytes) -> int:
        return int.from_bytes(hashlib.blake2b(name, key=self.secret, digest_size=8).digest(), signed=True)


def key_path(output: str) -> str:
    return f"{output}/{_FOLDER}/{_FILE}"


def people_key(storage: Storage, output: str) -> PeopleKey:
    """The output's key, which is made if no day has used one yet."""
    if key := _read_key(storage, output):
        return key
    if not (hashed_day := _newest_hashed_day(storage, output)):
        return _make_key(storage, output)
    if key := _read_key(storage, output):  # Another run may have made both since we looked.
        return key
    raise CmspopError(
        f"the key {key_path(output)} is lost, although {hashed_day} was hashed with one. Restore it from a backup, "
        "or run `cmspop new-people-key`; people then cannot be counted over a period that spans the change"
    )


def _read_key(storage: Storage, output: str) -> PeopleKey | None:
    path, remedy = key_path(output), "restore it from a backup, or remove it and run `cmspop new-people-key`"
    try:
        stored = records.load(storage, path, _Stored)
    except PermissionError:
        raise CmspopError(f"only its owner can read the key {path}: run as that user, or give `--fout`") from None
    except DataError:  # It must not pass for damage to the day's input.
        stored = _Stored(b"")
    if stored and len(stored.secret) != _KEY_BYTES:
        raise CmspopError(f"the key {path} is damaged: {remedy}")
    return PeopleKey(stored.secret) if stored else None


def replace_lost_key(storage: Storage, output: str) -> None:
    if _read_key(storage, output):
        raise CmspopError(f"{key_path(output)} is not lost. To change the key all the same, remove it first")
    if not storage.list_folder(folder := f"{output}/{_FOLDER}"):
        storage.remove(folder)
    _make_key(storage, output)


def _make_key(storage: Storage, output: str) -> PeopleKey:
    """Of runs that do this together one wins, and all return its key: a folder's rename never replaces a full one."""
    draft = f"{output}/{_FOLDER}-{owner_stamp()}"
    try:
        content = msgspec.json.encode(_Stored(secrets.token_bytes(_KEY_BYTES)))
        storage.write_bytes(f"{draft}/{_FILE}", content, private=True)
        with suppress(FileExistsError):
            storage.rename(draft, f"{output}/{_FOLDER}")
    finally:
        storage.remove(draft)
    if key := _read_key(storage, output):
        return key
    raise CmspopError(f"{output}/{_FOLDER} holds no key: restore it from a backup, or remove that folder")


def _newest_hashed_day(storage: Storage, output: str) -> str | None:
    for day, _ in day_folders_in(output, storage.list_folder):
        folder = f"{output}/{day:%Y/%m/%d}"
        if any(PEOPLE_PATTERN.fullmatch(file.name) for file in storage.list_folder(folder)):
            return folder
    return None
