"""What is sent, and when it is sent again."""

import json

import pytest

from tests.support.commands import invoke
from tests.support.days import write_day


@pytest.fixture
def send(tmp_path):
    def send(*flags, code=0, to="monit.jsonl"):
        return invoke(
            "monit",
            "--root",
            tmp_path,
            "--hdir",
            tmp_path / "01",
            "--amq",
            f"file://{tmp_path}/{to}",
            *flags,
            code=code,
        )

    return send


def received(tmp_path, name="monit.jsonl"):
    return [json.loads(line) for line in (tmp_path / name).read_text().splitlines()]


def test_a_document_for_each_row_with_numbers_as_numbers(tmp_path, send):
    write_day(tmp_path / "01", rows=2500)
    assert "confirmed all 2,500 documents" in send("--aggregation_schema", "--stomp", "stomp.egg")
    documents = received(tmp_path)
    assert len({document["metadata"].pop("_id") for document in documents}) == 2500
    assert documents[7] == {
        "site_name": "T2_US",
        "dataset_name": "/P7/V/AOD",
        "nacc": 5,
        "distinct_users": 2,
        "stream": "aaa",
        "timestamp": 1485907200000,
        "site_tier": "T2",
        "cpu_time": -1,
        "primds": "P7",
        "procds": "V",
        "tier": "AOD",
        "revision": 1,
        "metadata": {"producer": "cmspop", "type": "cms_popularity", "timestamp": 1485907200000},
    }


def test_an_unchanged_day_is_sent_once_to_each_destination(tmp_path, send):
    write_day(tmp_path / "01")
    send()
    write_day(tmp_path / "01")
    assert "already sent" in send()
    send(to="other.jsonl")
    assert len(received(tmp_path)) == len(received(tmp_path, "other.jsonl")) == 3


def test_a_changed_day_is_sent_only_on_request_with_the_same_ids(tmp_path, send):
    write_day(tmp_path / "01")
    send()
    write_day(tmp_path / "01", nacc=6)
    assert "--resend" in send(code=3)
    send("--resend")
    documents = received(tmp_path)
    assert [(document["nacc"], document["revision"]) for document in documents] == [(5, 1)] * 3 + [(6, 2)] * 3
    assert [document["metadata"] for document in documents[:3]] == [document["metadata"] for document in documents[3:]]


def test_cmssparks_day_counts_as_sent_and_so_ours_in_its_place_has_changed(tmp_path, send):
    write_day(tmp_path / "01", summary=False)
    assert "already sent by CMSSpark" in send()
    write_day(tmp_path / "01", replaces_cmsspark=True)
    send(code=3)
    send("--resend")
    assert [document["revision"] for document in received(tmp_path)] == [2, 2, 2]


def test_half_a_line_in_the_file_costs_no_document(tmp_path, send):
    write_day(tmp_path / "01")
    (tmp_path / "monit.jsonl").write_text('{"site_na')
    send()
    _, *lines = (tmp_path / "monit.jsonl").read_text().splitlines()
    assert [json.loads(line)["primds"] for line in lines] == ["P0", "P1", "P2"]


def test_refusals(tmp_path, send):
    assert "holds no part-*.csv" in send(code=1)
    part = write_day(tmp_path / "01") / "part-00000.csv"
    assert "needs a credentials file" in invoke("monit", "--root", tmp_path, "--hdir", part.parent, code=1)
    part.write_text(part.read_text()[:-9])
    assert "is not the one that its _summary.json describes" in send(code=65)
    write_day(tmp_path / "01", format_version=99)
    assert "format version 99" in send(code=1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tsl": True}, "unknown field `tsl`"),
        ({"host_and_ports": "broker"}, "must be `host:port`"),
        ({"topic": "cms.popularity"}, "must start with /topic/"),
        ({"username": None}, "needs `username` and `password`, or `cert`"),
        ({"password": ["s3cret"]}, "$.password"),
        ({"ca": "/no/such/ca.pem"}, "/no/such/ca.pem: No such file"),
    ],
)
def test_bad_credentials_are_named_without_their_secret(tmp_path, change, cause):
    good = {
        "username": "u",
        "password": "s3cret",
        "producer": "p",
        "topic": "/topic/t",
        "host_and_ports": "127.0.0.1:9",
    }
    (file := tmp_path / "amq.json").write_text(json.dumps(good | change))
    message = invoke("monit", "--root", tmp_path, "--hdir", write_day(tmp_path / "01"), "--amq", file, code=1)
    assert cause in message
    assert "s3cret" not in message
