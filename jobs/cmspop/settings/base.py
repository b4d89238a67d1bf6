"""What all files that operators write by hand have in common."""

import json
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from cmspop.days import parse_day
from cmspop.errors import CmspopError

T = TypeVar("T")


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings. A mistyped key is an error."""


class Day(date):
    """A day in a settings file, in either of the forms that users type."""


def _decode_day(kind: type, value: object) -> Day:
    try:
        return Day.fromordinal(parse_day(str(value)).toordinal())
    except CmspopError as error:
        raise ValueError(error) from None  # msgspec then adds the key to the message.


def read_json_file(path: str, shape: type[T], role: str) -> T:
    """Read and check a hand-written JSON file. Messages name keys and never quote values, which may be secret."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys = [key for key, _ in pairs]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise ValueError(f"the key `{repeated[0]}` is given twice")
        return dict(pairs)

    try:
        content = json.loads(Path(path).expanduser().read_bytes(), object_pairs_hook=without_repeats)
        return msgspec.convert(content, shape, strict=False, dec_hook=_decode_day)
    except OSError as error:
        raise CmspopError(f"cannot read the {role} file {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise CmspopError(f"the {role} file {path} is not JSON: {error}") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise CmspopError(f"the {role} file {path}: {error}") from None


def read_secret(path: str, setting: str) -> str:
    """A password or token kept in a file of its own, so that it reaches no log, command line or XCom."""
    try:
        return Path(path).expanduser().read_text(encoding="utf-8-sig").strip("\r\n")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise CmspopError(f"cannot read {path}, named by the setting `{setting}`: {cause}") from None
