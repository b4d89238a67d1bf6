"""A bucket that is too large is worked on in slices, each with all rows of its keys."""

import random
from collections import Counter

import polars as pl
import pytest

from cmspop.spark import slices

SCHEMAS = {
    "left": pl.Schema({"key": pl.UInt128, "note": pl.String}),
    "right": pl.Schema({"key": pl.UInt128, "number": pl.Int64}),
}


@pytest.mark.parametrize("seed", range(5))
def test_every_row_comes_once_with_the_others_of_its_key(monkeypatch, seed):
    monkeypatch.setattr(slices, "SLICE_BYTES", 8000)
    dice = random.Random(seed)
    keys = [None, *(dice.getrandbits(128) for _ in range(400))]
    rows = {
        "left": [(None, None)] * 3 + [(dice.choice(keys), dice.choice([None, "a"])) for _ in range(900)],
        "right": [(dice.choice(keys), number) for number in range(600)],
    }
    pieces = [
        (name, slices.unpack(slices.pack(piece)))
        for name, schema in SCHEMAS.items()
        for piece in pl.DataFrame(rows[name], schema, orient="row").iter_slices(3 if name == "left" else 50)
    ]
    dice.shuffle(pieces)
    found = list(slices.in_slices(pieces, SCHEMAS, "key"))

    for name, schema in SCHEMAS.items():
        assert all(each[name].schema == schema for each in found)
        assert Counter(row for each in found for row in each[name].rows()) == Counter(rows[name])
    slices_of_key = Counter(key for each in found for key in {*each["left"]["key"], *each["right"]["key"]})
    assert set(slices_of_key.values()) == {1}
    assert max(each["left"].height * 32 + each["right"].height * 24 for each in found) <= 8000


def test_gathered_rows_are_never_cut(monkeypatch):
    monkeypatch.setattr(slices, "SLICE_BYTES", 1)
    pieces = [("right", pl.DataFrame({"number": [number]})) for number in range(9)]
    [found] = slices.in_slices(pieces, SCHEMAS, None)
    assert (found["left"].height, sorted(found["right"]["number"])) == (0, list(range(9)))
