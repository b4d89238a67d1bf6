"""MONIT's JSON lines, each an object with the record under `data`."""

import json
import re
from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

# Producers change their minds about types, so every value is read as text.
Scalar = str | int | float | bool | None
DAMAGED = "damaged"
TEXT = "text"
# Group 1 is a string, which is kept. The rest is how C, Java and Python print numbers that JSON lacks.
_STRING_OR_NOT_A_NUMBER = re.compile(r'("(?:[^"\\]++|\\.)*+")|[-+]?(?:nan|inf(?:inity)?)\b', re.IGNORECASE)


@cache
def _monit_decoder(keys: tuple[str, ...], lists: tuple[str, ...]) -> tuple[type, msgspec.json.Decoder[Any]]:
    names = [f"field{n}" for n in range(len(keys))]
    fields: list[Any] = [
        (name, Scalar | list[str] if key in lists else Scalar, None) for name, key in zip(names, keys, strict=True)
    ]
    data = msgspec.defstruct("Data", fields, rename=dict(zip(names, keys, strict=True)), gc=False)
    envelope: list[Any] = [("data", data | str | None, None)]
    return data, msgspec.json.Decoder(msgspec.defstruct("Envelope", envelope, gc=False))


def read_monit(lines: list[bytes], keys: Sequence[str], lists: Sequence[str] = ()) -> pl.DataFrame:
    """A row for each line: `keys` of its `data` as text; `TEXT` where `data` is one string; and `DAMAGED`.

    The keys in `lists` may hold a list too, which is joined with commas.
    """
    shape, decoder = _monit_decoder(tuple(keys), tuple(lists))
    decode, nothing = decoder.decode, shape()
    damaged = []
    found = []
    for number, line in enumerate(lines):
        try:
            found.append(decode(line).data)
        except (ValueError, RecursionError):
            try:
                found.append(_salvage(line, shape, keys, lists))
            except (ValueError, RecursionError):
                damaged.append(number)
                found.append(None)
    columns = [pl.Series(TEXT, [data if type(data) is str else None for data in found], pl.String)]
    objects = [data if type(data) is shape else nothing for data in found] if columns[0].has_nulls() else []
    for n, key in enumerate(keys):
        cells = list(map(attrgetter(f"field{n}"), objects))
        if key in lists:
            cells = [",".join(cell) if type(cell) is list else cell for cell in cells]
        columns.append(pl.Series(key, cells, pl.String, strict=False).extend_constant(None, len(lines) - len(cells)))
    return pl.DataFrame([*columns, pl.repeat(False, len(lines), eager=True).alias(DAMAGED).scatter(damaged, True)])


def _salvage(line: bytes, shape: type, keys: Sequence[str], lists: Sequence[str]) -> Any:
    """The `data` of a line that the strict decoder refused. A bad byte, number or type costs only its own field."""
    text = line.decode("utf-8-sig", "replace")
    try:
        envelope = json.loads(text, strict=False, parse_constant=lambda name: None)
    except json.JSONDecodeError:
        envelope = json.loads(_STRING_OR_NOT_A_NUMBER.sub(lambda found: found[1] or "null", text), strict=False)
    data = envelope.get("data") if isinstance(envelope, dict) else None
    if isinstance(data, str):
        return _scalar(data)
    if not isinstance(data, dict):
        raise ValueError("no record")
    return shape(*(_joined(data.get(key)) if key in lists else _scalar(data.get(key)) for key in keys))


def _scalar(value: object) -> Scalar:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair, and UTF-8 cannot.
    return value if isinstance(value, int | float) else None


def _joined(value: object) -> Scalar:
    return _scalar(",".join(each for each in value if isinstance(each, str)) if isinstance(value, list) else value)
