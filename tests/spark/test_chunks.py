"""However a file is cut into pieces and chunks, each record is read once; and damage never passes in silence."""

import bz2
import csv
import gzip
import io
import random
import zlib
from itertools import pairwise

import fastavro
import polars as pl
import pyarrow as pa
import pytest

from cmspop.errors import DataError
from cmspop.sources.avro import read_avro
from cmspop.sources.sqoop import read_sqoop_csv
from cmspop.spark import chunks
from cmspop.spark.chunks import Piece, read_chunks
from cmspop.storage import LOCAL

CODECS = {
    "GZ": gzip.compress,
    "bz2": bz2.compress,
    "zst": lambda text: pa.compress(text, "zstd", asbytes=True),
    "deflate": zlib.compress,
}


def avro_bytes(values, codec):
    schema = {"type": "record", "name": "R", "fields": [{"name": n, "type": ["null", "string"]} for n in ("x", "v")]}
    records = [{"x": "other", "v": value} for value in values]
    fastavro.writer(file := io.BytesIO(), schema, records, codec=codec, sync_interval=200, sync_marker=bytes(range(16)))
    return file.getvalue()


def chunks_of(path, cuts=()):
    size = path.stat().st_size
    return [c for a, b in pairwise([0, *cuts, size]) for c in read_chunks(LOCAL, Piece(str(path), size, a, b))]


def read_values(path, cuts=()):
    found = chunks_of(path, cuts)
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
    for suffix, compress in CODECS.items():
        (path := tmp_path / f"a.{suffix}").write_bytes(compress(text[:99]) + compress(text[99:]))
        assert read_values(path) == values


@pytest.mark.parametrize("suffix", CODECS)
def test_a_compressed_file_that_is_cut_anywhere_or_misnamed_is_refused(tmp_path, suffix):
    content, path = CODECS[suffix](b"one\ntwo\n" * 9), tmp_path / f"a.{suffix}"
    for damaged in [*(content[:size] for size in range(len(content))), b"plain text\n" * 9]:
        path.write_bytes(damaged)
        with pytest.raises(DataError, match=f"a.{suffix} is (truncated|corrupt)"):
            read_values(path)


@pytest.mark.parametrize("seed", range(10))
def test_quoted_newlines_survive_any_cut(tmp_path, monkeypatch, seed):
    dice = random.Random(seed)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", dice.choice([1, 7, 50]))
    monkeypatch.setattr(chunks, "_LONGEST_CSV_FIELD", 32)
    rows = [tuple("".join(dice.choices('ab,\n\n"\\é', k=dice.randint(1, 6))) for _ in "ab") for _ in range(60)]
    csv.writer(text := io.StringIO(), escapechar="\\", doublequote=False, lineterminator="\n").writerows(rows)
    (plain := tmp_path / "a").write_bytes(content := text.getvalue().encode())
    (packed := tmp_path / "a.gz").write_bytes(gzip.compress(content))
    for found in (chunks_of(plain, range(1, len(content), dice.randint(1, 9))), chunks_of(packed)):
        assert len(found) > 5
        columns = {"a": (0, pl.String), "b": (1, pl.String)}
        assert [row for chunk in found for row in read_sqoop_csv(chunk, columns).rows()] == rows


def test_a_byte_that_is_not_utf8_costs_only_itself(tmp_path):
    (path := tmp_path / "a.avro").write_bytes(avro_bytes(["one", "t#o"], "null").replace(b"t#o", b"t\xe9o"))
    assert read_values(path) == ["one", "t\ufffdo"]
    (path := tmp_path / "a").write_bytes(b"1,one\n2,t\xe9o\n")
    assert read_sqoop_csv(chunks_of(path)[0], {"v": (1, pl.String)})["v"].to_list() == ["one", "t\ufffdo"]


@pytest.mark.parametrize("decoder", ["fastavro.block_reader", "polars.read_avro"])
def test_a_lack_of_memory_is_not_called_damage(tmp_path, monkeypatch, decoder):
    (path := tmp_path / "a.avro").write_bytes(avro_bytes(["one"], "snappy"))
    monkeypatch.setattr(decoder, lambda *arguments, **options: bytes(1 << 60))
    with pytest.raises(MemoryError):
        read_values(path)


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
