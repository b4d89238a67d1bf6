"""The small JSON files that cmspop keeps with and beside its outputs."""

from functools import cache
from typing import TypeVar

import msgspec

from cmspop.errors import CmspopError, DataError
from cmspop.storage.files import Storage


class Record(msgspec.Struct, kw_only=True):
    """Each kind of record has its own version, which is the default that its class gives `format_version`.

    A record that was loaded keeps the version that it was written with.
    """

    format_version: int = 1


R = TypeVar("R", bound=Record)


def encode(record: Record) -> bytes:
    current = msgspec.structs.replace(record, format_version=_version_of(type(record)))
    return msgspec.json.format(msgspec.json.encode(current), indent=1) + b"\n"


def save(storage: Storage, path: str, record: Record) -> None:
    storage.write_bytes(path, encode(record))


def load(storage: Storage, path: str, kind: type[R]) -> R | None:
    """None if there is no such file."""
    try:
        text = storage.read_bytes(path)
        if (version := msgspec.json.decode(text, type=Record).format_version) > _version_of(kind):
            raise CmspopError(f"{path} has format version {version}: upgrade cmspop to read it")
        return msgspec.json.decode(text, type=kind)
    except FileNotFoundError:
        return None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DataError(f"{path} is damaged: {error}", path) from None


@cache
def _version_of(kind: type[Record]) -> int:
    return next(int(field.default) for field in msgspec.structs.fields(kind) if field.name == "format_version")
