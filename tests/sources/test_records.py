"""Single records, typed out in full. The demo's writer has no part in them, so the two cannot share a mistake."""

import json
from datetime import date

import fastavro
import polars as pl
import pytest

from cmspop.sources import aaa, cmssw, condor, eos, jobmonitoring, values
from cmspop.spark.chunks import Chunk, Piece, read_chunks
from cmspop.storage import LOCAL
from tests.sources import full_width
from tests.sources.full_width import FILE, PERSON


def read(stream, chunk):
    """file, site, user and note of each record."""
    rows = stream.parse(chunk if isinstance(chunk, Chunk) else Chunk("part", 0, chunk))
    return rows.select(values.catalogue_name(pl.col("file")), "site", "user", "note").rows()


def line(data):
    return json.dumps({"data": data}).encode() + b"\n"


def avro_chunk(folder, record):
    fields = [{"name": k, "type": ["null", "long" if type(v) is int else "string"]} for k, v in record.items()]
    with (path := folder / "part.avro").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "QueryResult", "fields": fields}, [record], codec="snappy")
    [chunk] = read_chunks(LOCAL, Piece(str(path), size := path.stat().st_size, 0, size))
    return chunk


def test_records_of_full_width(tmp_path):
    assert read(aaa, line(full_width.AAA)) == [(FILE, "T2_IT_Bari", PERSON, None)]
    assert read(eos, b"".join(map(line, full_width.EOS))) == [(FILE, None, PERSON, None)] * 4
    in_lower_case = {key.lower(): value for key, value in full_width.CMSSW.items()}
    for chunk in (avro_chunk(tmp_path, full_width.CMSSW), line(in_lower_case)):
        assert read(cmssw, chunk) == [(FILE, "T2_BE_IIHE", PERSON, None)]
    chunk = avro_chunk(tmp_path, full_width.JOB_MONITORING)
    assert read(jobmonitoring, chunk) == [(FILE, "T2_EE_Estonia", "700321", None)]
    assert jobmonitoring.parse(chunk).select("job", "cpu").row(0) == ("1700000123", 611_500_000)

    job = condor.parse(Chunk("part", 0, line(full_width.CONDOR)), date(2017, 2, 1)).row(0, named=True)
    assert {job[name] for name in ("dataset", "block", "primary")} == {full_width.DATASET}
    assert (job["outcome"], job["RecordTime"], job["ExitCode"], job["user"]) == (None, 1485950000000, "8028", "mferro")
    assert (job["events"], job["core_hours"], job["task_type"]) == (4_250_000, 750_000, "Analysis")


@pytest.mark.parametrize(
    ("field", "user"),
    [
        *((b'"user_dn":"one","x":' + odd, "one") for odd in (b"NaN", b"-Infinity", b"-nan", b"[inf, nan]", b"1e999")),
        (b'"user_dn":"a: nan, \\" inf","x":-nan', 'a: nan, " inf'),
        (b'"user_dn":"Ren\xe9"', "Ren\ufffd"),
        (b'"user_dn":"a\tb"', "a\tb"),
        (b'"user_dn":"\\ud800"', "?"),
        (b'"user_dn":["one"]', None),
        (b'"user_dn":{"CN":"one"}', None),
        (b'"user_dn":NaN', None),
    ],
)
def test_an_odd_value_costs_only_its_own_field(field, user):
    record = b'{"data":{"file_lfn":"/store/a",' + field + b',"src_experiment_site":"T2_US"}}\n'
    assert read(aaa, b"\xef\xbb\xbf" + record + record) == [("/store/a", "T2_US", user, None)] * 2


@pytest.mark.parametrize(
    "broken",
    [b'{"data":{"file_lfn":"/store/a"', b'{"data":{"file_lfn":"/store/a",}}', b'{"data":{"file_lfn":["/store/a"]}}'],
)
def test_a_line_is_still_really_parsed(broken):
    assert aaa.parse(Chunk("part", 0, broken))["outcome"].to_list() == ["unreadable"]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/mnt/store/cms/store/data/a.root", "/store/data/a.root"),
        ("/store/store/mc/a.root", "/store/mc/a.root"),
        ("/eos/cms/store/user/alogin/store/data/a.root", "/store/user/alogin/store/data/a.root"),
    ],
)
def test_a_mount_point_may_hold_store_but_a_users_copy_is_not_the_original(path, name):
    assert read(aaa, line({"file_lfn": path}))[0][0] == name


def test_todays_producers():
    reports = [
        {"path": FILE, "rb": 0, "wb": 0, "nwc": 3},
        {"eos.path": FILE, "eos.wb": "0", "eos.nwc": "3"},
        f"path={FILE}&wb=0&nwc=12&sec.app=fuse",
        {"path": FILE, "rb": 9, "sec.app": "eos/eos/fsck"},
        {"path": FILE, "rb": 9, "wb": 0, "nwc": 0},
    ]
    assert [row[3] for row in read(eos, b"".join(map(line, reports)))] == [*["write"] * 3, "housekeeping", None]
    record = {"file_lfn": FILE, "site_name": "T2_US_Nebraska", "server_site": "Nebraska", "operation": "read"}
    assert read(aaa, line(record)) == [(FILE, "T2_US_Nebraska", None, None)]
