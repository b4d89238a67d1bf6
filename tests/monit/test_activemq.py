"""Delivery to a real broker."""

import json
import signal
import subprocess

import pytest

from cmspop.errors import CmspopError
from cmspop.monit import broker as broker_module
from cmspop.monit.broker import Broker
from cmspop.settings.credentials import read_destination
from tests.servers.activemq import PASSWORD, ActiveMq, subscribed
from tests.servers.process import free_port, wait_until
from tests.support.commands import BIN, cmspop, refusal
from tests.support.days import write_day

pytestmark = pytest.mark.services
TOPIC, QUEUE = "/topic/cms.popularity", "/queue/cms.popularity"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with (server := ActiveMq(tmp_path_factory.mktemp("activemq"))).running():
        yield server


def monit(day, credentials):
    return ["monit", "--root", day.parent, "--hdir", day, "--amq", credentials]


def logins(broker):
    ca = broker.base / "ca.pem"
    certificate = {"cert": broker.base / "cert.pem", "key": broker.base / "key.pem", "username": None, "password": None}
    return {
        "password": {},
        "password over TLS": {"host_and_ports": f"localhost:{broker.tls_port}", "ca": ca},
        "certificate": {"host_and_ports": f"localhost:{broker.tls_port}", "ca": ca, **certificate},
    }


@pytest.mark.parametrize("login", ["password", "password over TLS", "certificate"])
def test_the_right_documents_arrive(tmp_path, login):
    day, broker = write_day(tmp_path / "01", rows=3500), ActiveMq(tmp_path, by_certificate=login == "certificate")
    with broker.running(), subscribed(broker.port, TOPIC) as frames:
        done = cmspop(*monit(day, broker.credentials(TOPIC, **logins(broker)[login])), "--verbose")
        wait_until(lambda: len(frames) >= 3500, "the documents")
    assert PASSWORD not in done.stdout + done.stderr
    documents = [json.loads(frame.body) for frame in frames]
    assert [(doc["dataset_name"], doc["nacc"]) for doc in documents] == [(f"/P{n}/V/AOD", 5) for n in range(3500)]
    assert documents[0]["metadata"]["producer"] == frames[0].headers["producer"] == "cms-test"


def test_two_senders_of_one_day_send_each_row_once(broker, tmp_path):
    day, queue = write_day(tmp_path / "01", rows=8000), "/queue/cms.twice"
    command = [BIN / "cmspop", *monit(day, broker.credentials(queue))]
    senders = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    printed = [sender.communicate()[0] for sender in senders]
    assert sorted(("already sent" in text, "confirmed all" in text) for text in printed) == [(0, 1), (1, 0)]
    cmspop(*monit(write_day(tmp_path / "02", rows=1, nacc=99), broker.credentials(queue)))  # Marks the queue's end.
    with subscribed(broker.port, queue) as frames:
        wait_until(lambda: frames and json.loads(frames[-1].body)["nacc"] == 99, "the end of the queue")
    assert [json.loads(frame.body)["primds"] for frame in frames[:-1]] == [f"P{n}" for n in range(8000)]


def test_refusals_name_their_cause_and_leave_the_day_unsent(broker, tmp_path):
    day, ca = write_day(tmp_path / "01"), broker.base / "ca.pem"
    cases = [
        (TOPIC, {"password": "wrong-secret"}, "password is invalid"),
        ("/topic/atlas.popularity", {}, "not authorized"),
        (TOPIC, {"host_and_ports": f"127.0.0.1:{free_port()}"}, "Connection refused"),
        (TOPIC, {"host_and_ports": f"localhost:{broker.tls_port}", "tls": True}, "certificate verify failed"),
        (TOPIC, {"host_and_ports": f"127.0.0.1:{broker.tls_port}", "ca": ca}, "mismatch"),
    ]
    for destination, changes, cause in cases:
        message = refusal(*monit(day, broker.credentials(destination, **changes)))
        assert cause in message
        assert "secret" not in message
    assert "confirmed all 3 documents" in cmspop(*monit(day, broker.credentials(TOPIC))).stdout


@pytest.mark.parametrize("login", ["password", "password over TLS"])
def test_a_broker_killed_mid_send_loses_no_row(tmp_path, login):
    day, ledger, rows = write_day(tmp_path / "01", rows=20_000), tmp_path / ".01.monit.json", 20_000
    broker = ActiveMq(tmp_path / "broker")
    command = monit(day, broker.credentials(QUEUE, **logins(broker)[login]))

    def confirmed():
        return ledger.exists() and next(iter(json.loads(ledger.read_text())["deliveries"].values()))["confirmed"]

    with broker.running() as server, subprocess.Popen([BIN / "cmspop", *command], stderr=subprocess.PIPE) as sender:
        wait_until(lambda: confirmed() >= 2000, "two batches", pause=0.005)
        server.kill()
        assert b"cannot send to /queue/cms.popularity" in sender.communicate()[1]
    assert (before := confirmed()) < rows

    with broker.running():
        assert f"resuming after {before:,}" in cmspop(*command).stdout
        with subscribed(broker.port, QUEUE) as frames:
            wait_until(lambda: frames and f"/P{rows - 1}/" in frames[-1].body, "the last document")
    assert {json.loads(frame.body)["dataset_name"] for frame in frames} == {f"/P{n}/V/AOD" for n in range(rows)}
    assert len(frames) <= rows + 1000


def test_a_frozen_broker_meets_the_deadline(tmp_path, monkeypatch):
    broker = ActiveMq(tmp_path)
    credentials = read_destination(str(broker.credentials(TOPIC)))
    with broker.running() as server:
        with Broker(credentials) as connected:
            monkeypatch.setattr(broker_module, "DEADLINE_SECONDS", 1.0)
            server.send_signal(signal.SIGSTOP)
            with pytest.raises(CmspopError, match="no answer within 1 seconds"):
                connected.send([b"x" * 100_000] * 1000)  # More than the socket's buffers hold.
        with pytest.raises(CmspopError, match=r"cannot log in .* no answer"), Broker(credentials):
            pass
        server.kill()
