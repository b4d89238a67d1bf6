"""The small JSON files that cmspop keeps with and beside its outputs. Each carries its format's version."""

from typing import TypeVar

import msgspec

from cmspop import storage
from cmspop.errors import CmspopError

FORMAT_VERSION = 1


class Stored(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION


T = TypeVar("T", bound=Stored)


def save(path: str, content: Stored) -> None:
    storage.write_bytes(path, msgspec.json.format(msgspec.json.encode(content), indent=1) + b"\n")


def load(path: str, shape: type[T]) -> T | None:
    """None if there is no such file."""
    try:
        text = storage.read_bytes(path)
        if (version := msgspec.json.decode(text, type=Stored).format_version) > FORMAT_VERSION:
            raise CmspopError(f"{path} has format version {version}: upgrade cmspop to read it")
        return msgspec.json.decode(text, type=shape)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise CmspopError(f"{path} is damaged: {error}") from None
