import json
import logging
import ssl
from datetime import date

import pytest
import trustme
from msgspec.structs import replace

from cmspop.errors import CmspopError
from cmspop.settings import load_settings
from cmspop.settings.access import Access
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.updating import repair, sync
from tests.tasks import world
from tests.tasks.ami_stand_in import ami_stand_in
from tests.tasks.targets import stored

DAYS = [date(2024, 3, 5)]


@pytest.fixture
def settings(db, file_target, ami):
    return TasksSettings(source=db.url, target=file_target, ami=ami.url)


def waiting(settings):
    return {key for key, fields in stored(settings.target).items() if "AMI" in fields["_waiting_for"]}


def test_each_simulated_container_is_asked_about_once(settings, db, ami):
    others = ["data18_13TeV.1.x.merge.AOD.f1", "mc12_8TeV.1.x.merge.AOD.r1", "mc23_a.1.x.recon.AOD.r1 -sql=x"]
    db.add_task(7, [world.AOD.replace("tid103", "tid7"), "mc21_13p6TeV:mc21_13p6TeV.short", *others])
    sync(settings, DAYS)
    assert sorted(
        command.removeprefix("GetPhysicsParamsForDataset --logicalDatasetName=") for command in ami.commands
    ) == [
        f"{world.STEM}.recon.AOD.e6337_s3681_r13144 -scope=mc20_13TeV",
        f"{world.STEM}.simul.HITS.e6337_s3681 -scope=mc20_13TeV",
        "mc21_13p6TeV.short -scope=mc21_13p6TeV",
    ]
    assert waiting(settings) == set()


def test_the_password_goes_in_the_command_and_in_no_address_or_log(settings, ami, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    (tmp_path / "password").write_text('hunter2 "é"\r\n', encoding="utf-8")
    ami.logins = {("me", 'hunter2 "é"')}
    sync(settings, DAYS)
    assert waiting(settings) == {world.AOD, world.HITS}
    assert "wrong role" in caplog.text

    ami.refused.add(f"{world.STEM}.simul.HITS.e6337_s3681")
    ami.sessions.clear()
    sync(replace(settings, connections=1, ami_access=Access("me", str(tmp_path / "password"))), DAYS)
    assert waiting(settings) == {world.HITS}
    assert (ami.last_path, len(ami.sessions)) == ("/AMI/FrontEnd", 1)
    assert "hunter2" not in caplog.text


def test_a_null_is_left_out_and_a_backslash_is_kept(settings, ami):
    values = {"mePDF": None, "kFactor": None, "crossSectionRef": 'the "\\sigma" of t\\bar{t}\n'}
    ami.parameters = {f"{world.STEM}.simul.HITS.e6337_s3681": values}
    sync(settings, DAYS)
    hits = stored(settings.target)[world.HITS]
    assert hits["cross_section_ref"] == values["crossSectionRef"]
    assert not {"me_pdf", "k_factor"} & set(hits)


@pytest.mark.parametrize("address", ["https://me:hunter2@127.0.0.1:1/AMI", "https://127.0.0.1:1/AMI?AMIPass=hunter2"])
def test_a_password_in_the_address_is_refused_and_not_quoted(tmp_path, address):
    (config := tmp_path / "settings.json").write_text(json.dumps({"tasks": {"ami": address}}))
    with pytest.raises(CmspopError, match="give the login in `ami_access`") as refusal:
        load_settings(str(config))
    assert "hunter2" not in str(refusal.value)


def test_a_loopback_request_goes_through_no_proxy(settings, monkeypatch):
    with ami_stand_in({}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/AMI/FrontEnd"))
        monkeypatch.setenv("no_proxy", "")
        sync(settings, DAYS)
    assert (waiting(settings), proxy.commands) == (set(), [])


def test_a_password_is_not_sent_unencrypted(settings, ami, tmp_path, monkeypatch):
    monkeypatch.setattr("cmspop.clients.http._LOOPBACK", ())  # The stand-in then counts as a remote server.
    (tmp_path / "password").write_text("hunter2")
    with pytest.raises(CmspopError, match="is not encrypted"):
        sync(replace(settings, ami_access=Access("me", str(tmp_path / "password"))), DAYS)
    assert ami.commands == []


@pytest.mark.parametrize("is_old", [False, True])
def test_values_that_say_nothing_are_left_out(settings, ami, is_old):
    ami.is_old = is_old
    sync(settings, DAYS)
    hits = stored(settings.target)[world.HITS]
    assert hits["gen_filt_eff"] == 1.0
    assert not {"cross_section", "k_factor", "me_pdf"} & set(hits)


def test_an_outage_keeps_known_values_and_a_repair_clears_the_mark(settings, ami, caplog):
    sync(settings, DAYS)
    before = stored(settings.target)
    ami.status = 503
    sync(settings, DAYS)
    assert "2 documents wait for AMI: ConnectionError: HTTP 503" in caplog.text
    assert stored(settings.target)[world.AOD] == before[world.AOD] | {"_waiting_for": ["AMI", "Rucio"]}
    with pytest.raises(CmspopError, match="AMI did not answer"):
        repair(settings)
    ami.status = 200
    assert repair(settings).changed == 2
    assert stored(settings.target) == before


def test_a_refused_question_holds_back_no_other(settings, ami):
    ami.refused.add(f"{world.STEM}.simul.HITS.e6337_s3681")
    sync(settings, DAYS)
    assert waiting(settings) == {world.HITS}


def test_a_service_that_hangs_is_given_up(settings, db, ami):
    db.add_task(7, [f"mc23_a.{n}.x.recon.AOD.r1" for n in range(200)])
    ami.awake.clear()
    sync(replace(settings, timeout_seconds=0.2), DAYS)
    assert len(waiting(settings)) == 202
    assert len(ami.commands) <= 8


@pytest.mark.parametrize(
    ("host", "trusted", "identified", "answered"),
    [
        ("127.0.0.1", True, True, True),
        ("127.0.0.1", False, True, False),
        ("127.0.0.1", True, False, False),
        ("ami.example.org", True, True, False),
    ],
)
def test_tls_is_verified_both_ways(settings, tmp_path, host, trusted, identified, answered):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(host).configure_cert(tls)
    authority.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.cert_pem.write_to_path(ca_file := str(tmp_path / "ca.pem"))
    authority.issue_cert("robot.example.org").private_key_and_cert_chain_pem.write_to_path(own := str(tmp_path / "own"))
    access = Access(ca=ca_file if trusted else None, certificate=own if identified else None)
    with ami_stand_in(world.AMI, tls) as ami:
        sync(replace(settings, ami=ami.url, ami_access=access), DAYS)
    assert waiting(settings) == (set() if answered else {world.AOD, world.HITS})
    assert bool(ami.commands) == answered
