"""However a file is cut into pieces and chunks, each record is read once; and damage never passes in silence."""

import gzip
import io
import random
from itertools import pairwise

import fastavro
import pytest

from cmspop.errors import DataError
from cmspop.sources.avro import read_avro
from cmspop.spark import chunks
from cmspop.spark.chunks import Piece, read_chunks
from cmspop.storage import LOCAL


def avro_bytes(values, codec):
    schema = {"type": "record", "name": "R", "fields": [{"name": n, "type": ["null", "string"]} for n in ("x", "v")]}
    records = [{"x": "other", "v": value} for value in values]
    fastavro.writer(file := io.BytesIO(), schema, records, codec=codec, sync_interval=200, sync_marker=bytes(range(16)))
    return file.getvalue()


def read_values(path, cuts=()):
    size = path.stat().st_size
    found = [c for a, b in pairwise([0, *cuts, size]) for c in read_chunks(LOCAL, Piece(str(path), size, a, b))]
    if path.suffix == ".avro":
        return [value for chunk in found for value in read_avro(chunk, ["v"])["v"]]
    return [line for chunk in found for line in chunk.content.decode().splitlines()]


@pytest.mark.parametrize("seed", range(10))
def test_each_record_is_read_once(tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", dice.choice([3, 50, 1000]))
    values = [f"{n}{'x' * dice.randrange(40)}" for n in range(200)]
    text = "".join(f"{value}\n" for value in values).encode()
    for name, content in {
        "a.csv": text,
        "a.avro": avro_bytes(values, dice.choice(["null", "deflate", "snappy"])),
    }.items():
        (path := tmp_path / name).write_bytes(content)
        assert read_values(path, sorted(dice.sample(range(1, len(content)), dice.choice([1, 30, 600])))) == values
    (path := tmp_path / "a.gz").write_bytes(gzip.compress(text[:99]) + gzip.compress(text[99:]))
    assert read_values(path) == values


@pytest.mark.parametrize("name", ["a.avro", "a.gz"])
def test_no_changed_byte_changes_the_records_in_silence(tmp_path, name):
    values = [f"/store/{n}.root" for n in range(30)]
    text = "".join(f"{value}\n" for value in values).encode()
    content = avro_bytes(values, "snappy") if name == "a.avro" else gzip.compress(text, mtime=0)
    refused = 0
    for position in range(len(content)):
        for mask in (0x01, 0x02, 0x80, 0xFF):
            damaged = bytearray(content)
            damaged[position] ^= mask
            (path := tmp_path / name).write_bytes(damaged)
            try:
                assert read_values(path) == values, (position, mask)
            except DataError:
                refused += 1
    assert refused > 2 * len(content)


def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(chunks, "LONGEST_RECORD", 1 << 20)
    for name, pack in (("a.json", bytes), ("a.json.gz", gzip.compress)):
        (path := tmp_path / name).write_bytes(pack(b"x" * (3 << 20) + b"\n"))
        with pytest.raises(DataError, match="longer than the limit of 1 MB"):
            read_values(path)
