"""What is sent, and when it is sent again."""

import json
import time

import pytest

from cmspop.daily.deliveries import Delivery, record_delivery
from cmspop.daily.published import PublishedDay
from cmspop.daily.status import day_statuses
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings
from cmspop.settings.credentials import read_destination
from tests.monit.days import write_rows
from tests.support.archives import DAY, output, settings_file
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
    assert abs(documents[7].pop("rec_tsmp") / 1000 - time.time()) < 600
    assert documents[7] == {
        "site_name": "T2_US",
        "dataset_name": "/P7/V/AOD",
        "nacc": 5,
        "nacc_share": 5,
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


EOS_ROWS = [("eos", "T1_US_FNAL", "/A/B/C", 9), ("eos", "T2_CH_CERN", "/A/B/C", 6), ("aaa", "T2_US", "/A/B/C", 4)]


@pytest.mark.parametrize(("eos_accesses", "shares"), [({"/A/B/C": 10}, [6, 4, 4]), (None, [5.4, 3.6, 4])])
def test_eos_accesses_are_divided_among_their_rows(tmp_path, send, eos_accesses, shares):
    write_rows(tmp_path / "01", DAY, EOS_ROWS, eos_accesses)
    send("--resend")
    assert [document["nacc_share"] for document in received(tmp_path)] == shares


def test_a_damaged_side_file_sends_nothing_and_leaves_the_day_unsent(tmp_path, send):
    write_rows(tmp_path / "01", DAY, EOS_ROWS, {"/A/B/C": 10})
    (tmp_path / "01/_reads.parquet").write_bytes(b"PAR1")
    assert "_reads.parquet is damaged" in send(code=65)
    write_rows(tmp_path / "01", DAY, EOS_ROWS[:1], {"/A/B/C": 9})
    assert "all 1 documents" in send()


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


def test_a_runs_resend_works_once(tmp_path):
    def step(run_id, code=0):
        invoke("step", "monit", "--config", config, "--date", DAY, "--run-id", run_id, "--resend", code=code)

    config = settings_file(tmp_path, root=tmp_path, credentials=f"file://{tmp_path}/monit.jsonl")
    write_day(output(tmp_path), rows=1)
    for run_id in ("first", "first", "second", "first", "second"):
        step(run_id)
    write_day(output(tmp_path), rows=1, nacc=6)
    step("second", code=3)
    assert [document["revision"] for document in received(tmp_path)] == [1, 2]


@pytest.mark.parametrize(
    ("hosts", "topic", "state"),
    [
        ("b:1,a:1", "/topic/t", "done"),
        ("B:2", "/topic/t", "done"),
        ("c:1", "/topic/t", "unsent"),
        ("a:1", "/topic/u", "unsent"),
    ],
)
def test_a_destination_is_its_topic_and_any_of_its_hosts(tmp_path, hosts, topic, state):
    def credentials(host_and_ports, topic):
        login = {"username": "u", "password": "p", "producer": "p", "topic": topic, "host_and_ports": host_and_ports}
        (file := tmp_path / "amq.json").write_text(json.dumps(login))
        return str(file)

    write_day(output(tmp_path))
    settings = Settings(root=str(tmp_path), streams=("aaa",), credentials=credentials("a:1,b:1", "/topic/t"))
    day = PublishedDay.of(settings, POPULARITY, DAY)
    record_delivery(day, read_destination(settings.credentials).address, Delivery(day.summary().digest, 1, 3, 3))
    credentials(hosts, topic)
    assert day_statuses(settings, POPULARITY, [DAY])[0].state == state


def test_a_blank_line_is_no_row_and_a_short_one_is_named(tmp_path, send):
    part = write_day(tmp_path / "01", summary=False) / "part-00000.csv"
    part.write_text(part.read_text() + "\n")
    assert "all 3 documents" in send("--resend")
    part.write_text(part.read_text() + "T2_US,/A/B/C\n")
    assert "Row #5: Expected 11 columns, got 2" in send("--resend", code=65)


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
