"""Against a real Rucio server, with a storage element on the local disk, and a stand-in for MetaCat."""

import base64
import hashlib
import json
import re
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from rucio.client import Client
from rucio.common.config import clean_cached_config

from cmspop import outputs
from cmspop.clients.opensearch import search_client
from cmspop.clients.rucio import RucioServer
from cmspop.errors import CmspopError
from cmspop.outputs.exports import deposit_day
from cmspop.outputs.metacat import MetaCat
from cmspop.outputs.rse import ProtocolFiles, open_rse
from cmspop.settings.access import Access
from tests.outputs.grid import Grid, killed_after
from tests.outputs.support import (
    assert_stored_once,
    configure,
    content_of,
    make_files,
    numbered,
    put_with_kills,
    settings_in,
)
from tests.servers import webdav
from tests.servers.metacat import make_token, metacat
from tests.servers.rucio import ACCOUNT, PASSWORD, rucio
from tests.servers.wsgi import serving
from tests.support.commands import cmspop, refusal

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def server():
    with rucio() as running:
        yield running


@pytest.fixture
def grid(server, tmp_path, monkeypatch):
    scope = f"s{uuid.uuid4().hex[:8]}"
    (files := tmp_path / "rse").mkdir()
    server.add_storage(scope.upper(), prefix=f"{files}/")
    (client := server.client()).add_scope(ACCOUNT, scope)
    monkeypatch.setenv("RUCIO_CONFIG", str(server.config))
    yield Grid(client, scope, scope.upper(), files, tmp_path)
    clean_cached_config()


@pytest.fixture
def catalogue(grid):
    with metacat(grid.scope) as server:
        (token := grid.scratch / "token").write_text(f"{server.token}\n")
        server.settings = grid.settings(metacat={"url": server.url, "token_file": str(token)})
        yield server


def test_datasets_carry_their_files_metadata_and_rule(grid):
    settings = grid.settings(rule={"rse_expression": grid.rse, "lifetime_days": 2})
    for is_new in (True, False):
        stored = grid.put([*numbered(4), "a.log"], ["*.log", "*.root:NAME"], settings, workflow=7, max_files=2)
        assert {file.is_new for file in stored} == {is_new}
    assert grid.contents() == {
        "w7s1p1n0001": ["a.log"],
        "NAME-w7s1p2n0001": numbered(2),
        "NAME-w7s1p2n0002": numbered(2, start=2),
        "NAME-w7s1p2n0003": [],
    }
    assert_stored_once(grid.files, [*numbered(4), "a.log"])

    assert [one.files for one in outputs.list_datasets(settings, workflow=7, destinations=["NAME"])] == [2, 2, 0]

    metadata = grid.client.get_metadata(grid.scope, "NAME-w7s1p2n0002", plugin="JSON")
    assert metadata.items() >= {"workflow": 7, "stage": 1, "pattern": 2, "number": 2}.items()
    (rule,) = grid.client.list_did_rules(grid.scope, "NAME-w7s1p2n0002")
    assert (rule["rse_expression"], rule["copies"]) == (grid.rse, 1)
    assert abs(rule["expires_at"] - rule["created_at"] - timedelta(days=2)) < timedelta(minutes=1)

    (replica,) = grid.client.list_replicas([{"scope": grid.scope, "name": "a.log"}], all_states=True)
    content = content_of("a.log")
    assert replica["states"] == {grid.rse: "AVAILABLE"}
    assert (replica["adler32"], replica["md5"]) == (f"{zlib.adler32(content):08x}", hashlib.md5(content).hexdigest())
    assert Path("/", replica["rses"][grid.rse][0].split("/", 3)[3]).read_bytes() == content


def test_finish_closes_and_list_tells_pattern_1_from_10(grid):
    grid.put(["a1", "j1", "j2"], ["a*", *"bcdefghi", "j*"])
    grid.put(["other"], ["*:w1s1p1n0001"], workflow=11)
    for lookalike in ("draw1s1p1n0001", "mine-w1s1p1n0002"):
        grid.client.add_dataset(grid.scope, lookalike)

    def listing():
        config = configure(grid.scratch, rucio=grid.section(), ledger=f"sqlite:///{grid.scratch}/absent.db")
        found = json.loads(cmspop("outputs", "list", "--workflow", 1, "--json", "--config", config).stdout)
        return [(row["name"].partition(":")[2], row["pattern"], row["files"], row["complete"]) for row in found]

    assert listing() == [("w1s1p1n0001", 1, 1, False), ("w1s1p10n0001", 10, 2, False)]
    for _ in range(2):
        outputs.finish(grid.settings(), workflow=1)
    assert listing() == [("w1s1p1n0001", 1, 1, True), ("w1s1p10n0001", 10, 2, True)]
    still_open = {name for name in grid.contents() if grid.client.get_did(grid.scope, name)["open"]}
    assert still_open == {"draw1s1p1n0001", "mine-w1s1p1n0002", "w1s1p1n0001-w11s1p1n0001"}
    assert grid.client.get_metadata(grid.scope, "w1s1p1n0001", plugin="JSON")["processing_done"] is True
    assert not grid.put(["a1"], ["a*"])[0].is_new


def test_a_name_is_one_for_the_whole_scope(grid):
    grid.put(["a"])
    grid.put(["a"], workflow=2)
    job = make_files(grid.scratch / "job", ["a"])
    (job / "a").write_bytes(content_of("a").upper())
    with pytest.raises(CmspopError, match="taken by other content in the Rucio scope"):
        outputs.put(grid.settings(), job, workflow=2, stage=1, patterns=["*"])
    with pytest.raises(CmspopError, match="a Rucio name has"):
        grid.put(["two words"], workflow=2)
    assert grid.contents() == {"w1s1p1n0001": ["a"], "w2s1p1n0001": ["a"]}
    assert_stored_once(grid.files, ["a"])
    assert [dataset.files for dataset in outputs.finish(grid.settings(), workflow=2)] == [1]


def test_files_are_protected_by_a_rule_unless_the_settings_refuse_one(grid):
    grid.put(["a"])
    grid.put(["b"], settings=grid.settings(rule=False), workflow=2)
    (rule,) = grid.client.list_did_rules(grid.scope, "w1s1p1n0001")
    assert (rule["rse_expression"], rule["copies"], rule["expires_at"]) == (grid.rse, 1, None)
    assert list(grid.client.list_did_rules(grid.scope, "w2s1p1n0001")) == []


def test_a_file_that_the_storage_lost_is_noticed_and_stored_again(grid, server):
    def lose(name):
        (path,) = grid.files.rglob(name)
        path.unlink()

    grid.put(["a", "b", "c"])
    server.add_storage(other := f"{grid.rse}_OTHER")
    (moved,) = (file for file in grid.client.list_files(grid.scope, "w1s1p1n0001") if file["name"] == "c")
    grid.client.add_replica(other, grid.scope, "c", moved["bytes"], moved["adler32"])
    lose("a")
    lose("c")
    with pytest.raises(CmspopError, match=r"2 of the 3 files stored in it \(a is gone\)"):
        outputs.finish(grid.settings(), workflow=1)
    assert [file.is_new for file in grid.put(["a", "b", "c"])] == [True, False, False]
    outputs.finish(grid.settings(), workflow=1)
    lose("b")
    assert [file.is_new for file in grid.put(["a", "b"])] == [False, True]
    assert_stored_once(grid.files, ["a", "b"])


def test_a_cached_token_goes_only_to_the_server_that_gave_it(grid, server, monkeypatch):
    monkeypatch.setattr(Client, "TOKEN_PATH_PREFIX", f"{grid.scratch}/.rucio_")
    received = []

    def other_server(environ, start_response):
        received.append(environ.get("HTTP_X_RUCIO_AUTH_TOKEN"))
        start_response("200 OK", [("X-Rucio-Auth-Token", "other")])
        return [b""]

    def token_from(url):
        text = re.sub("auth_token_file_path.*", "", server.config.read_text()).replace(server.url, url)
        (config := grid.scratch / "rucio.cfg").write_text(text)
        return RucioServer(config).log_in(10).auth_token

    first = token_from(server.url)
    with serving(other_server) as url:
        assert token_from(url) == "other"
    assert first not in received
    assert token_from(server.url) == first


def test_no_login_is_sent_unencrypted(grid, catalogue, monkeypatch):
    monkeypatch.setattr("cmspop.clients.http._LOOPBACK", ())  # The test servers then count as remote ones.
    with pytest.raises(CmspopError, match="is not encrypted"):
        RucioServer()
    with pytest.raises(CmspopError, match="is not encrypted"):
        MetaCat(catalogue.settings.outputs.rucio.metacat)
    with pytest.raises(CmspopError, match=r"^http://127.0.0.1:\d+ is not encrypted"):
        search_client(catalogue.url.replace("//", "//me:hunter2@"), Access(), "tasks.target_access", 1, 1)


def test_a_second_ledger_is_refused(grid):
    grid.put(["a"])
    with pytest.raises(CmspopError, match="not started with this ledger"):
        grid.put(["b"], ledger=f"sqlite:///{grid.scratch}/other.db")


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (Client, "add_dataset"),
        (Client, "add_replicas"),
        (ProtocolFiles, "upload"),
        (ProtocolFiles, "rename"),
        (Client, "update_replicas_states"),
        (Client, "attach_dids_to_dids"),
    ],
)
def test_a_put_killed_after_any_step_is_completed_by_the_next(grid, owner, step):
    with killed_after(owner, step):
        grid.put(["a", "b", "c"], max_files=2)
    grid.put(["a", "b", "c"], max_files=2)
    assert grid.contents() == {"w1s1p1n0001": ["a", "b"], "w1s1p1n0002": ["c"]}
    assert_stored_once(grid.files, ["a", "b", "c"])


def test_three_equal_puts_at_once_all_succeed(grid):
    names, settings = numbered(8), grid.settings()
    with ThreadPoolExecutor(3) as pool:
        puts = [pool.submit(grid.put, names, settings=settings) for _ in range(3)]
    assert [len(put.result()) for put in puts] == [8] * 3
    assert grid.contents() == {"w1s1p1n0001": names}
    assert_stored_once(grid.files, names)


def test_sixteen_jobs_some_killed(grid, postgres_ledger):
    names, section = numbered(980), grid.section(rule={"rse_expression": grid.rse})
    config = configure(grid.scratch, rucio=section, ledger=postgres_ledger, max_files=130)
    put_with_kills(grid.scratch, ("--output-pattern", "*", "--config", config), grid.files, names)
    contents = grid.contents()
    assert [len(contents[name]) for name in sorted(contents)] == [130] * 7 + [70]
    assert sorted(name for held in contents.values() for name in held) == names
    assert_stored_once(grid.files, names)


def test_a_wrong_password_is_reported_and_no_password_is_logged(grid, server):
    wrong = server.write_client_config(grid.scratch / "wrong.cfg", password="hunter2")
    assert "refused the login" in refusal(*grid.command(), env={"RUCIO_CONFIG": str(wrong)})
    right = server.write_client_config(grid.scratch / "right.cfg")
    for config, password in [(wrong, "hunter2"), (right, PASSWORD)]:
        done = cmspop(*grid.command(), "--verbose", env={"RUCIO_CONFIG": str(config)}, check=config == right)
        assert password not in done.stdout + done.stderr


def test_a_server_that_is_down_is_named(grid, server):
    with server.stopped():
        assert refusal(*grid.command()) == f"Error: cannot reach Rucio at {server.url}\n"
    cmspop(*grid.command())
    assert grid.contents() == {"w1s1p1n0001": ["a"]}


def test_mistaken_settings_are_named(grid):
    assert "NO_SUCH" in refusal(*grid.command(rse="NO_SUCH"))
    assert "scope nosuch" in refusal(*grid.command(scope="nosuch"))
    assert "RSE Expression" in refusal(*grid.command(rule={"rse_expression": "tier=9"}))
    assert grid.contents() == {}


def add_webdav_rse(grid, server, door):
    (door.files / "rucio").mkdir()
    grid.rse += "_DAV"
    server.add_storage(grid.rse, "https", "127.0.0.1", urlsplit(door.url).port, "/rucio/", "webdav")


def test_a_webdav_rse_takes_a_grid_proxy_and_must_be_trusted(grid, server, monkeypatch):
    with webdav.webdav(grid.scratch / "dav", by_certificate=True) as door:
        add_webdav_rse(grid, server, door)
        monkeypatch.setenv("X509_USER_PROXY", str(door.client_certificate))
        assert "CERTIFICATE_VERIFY_FAILED" in refusal(*grid.command())
        assert grid.contents() == {}
        monkeypatch.setenv("X509_CERT_DIR", door.login["ca"])
        for is_new in (True, False):
            assert [file.is_new for file in grid.put(["a", "b"])] == [is_new] * 2
        assert [file.is_new for file in grid.put(["a"], workflow=2)] == [True]
    assert_stored_once(door.files, ["a", "b"])
    (replica,) = grid.client.list_replicas([{"scope": grid.scope, "name": "a"}])
    assert (door.files / urlsplit(replica["rses"][grid.rse][0]).path.lstrip("/")).read_bytes() == content_of("a")


def test_a_token_reaches_only_a_webdav_rse_that_is_verified(grid, server):
    received = []

    def taking_tokens(application):
        def answer(environ, start_response):
            received.append(environ["HTTP_AUTHORIZATION"])
            login = base64.b64encode(f"{webdav.USERNAME}:{webdav.PASSWORD}".encode()).decode()
            return application(environ | {"HTTP_AUTHORIZATION": f"Basic {login}"}, start_response)

        return answer

    with_jwt = SimpleNamespace(get_rse=grid.client.get_rse, auth_token="a.json.token")  # The test server issues none.
    with webdav.webdav(grid.scratch / "dav", taking_tokens) as door:
        add_webdav_rse(grid, server, door)
        untrusting, trusting = (grid.settings(ca=ca).outputs.rucio for ca in (None, door.login["ca"]))
        with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"), open_rse(with_jwt, untrusting):
            pass
        assert received == []
        with open_rse(with_jwt, trusting) as rse:
            rse.files.upload(make_files(grid.scratch / "job", ["a"]) / "a", rse.path_of(grid.scope, "a"))
    assert set(received) == {"Bearer a.json.token"}
    assert_stored_once(door.files, ["a"])


def test_a_daily_export_goes_to_rucio(grid):
    day = make_files(grid.scratch / "day", ["part-0.csv", "_summary.json", "_SUCCESS"])
    settings = settings_in(grid.scratch, rucio=grid.section(), export_destination="cms")
    for _ in range(2):
        deposit_day(settings, "phedex", date(2024, 2, 29), str(day))
    assert grid.contents() == {
        "cms-phedex-w0s1p1n0001": ["phedex_20240229_w0_r1.csv", "phedex_20240229_w0_r1.summary.json"]
    }


def test_metacat_gets_the_same_datasets_files_and_completion(grid, catalogue):
    grid.put(["a", "b", "c"], settings=catalogue.settings, max_files=2)
    grid.put(["c", "d"], settings=catalogue.settings, workflow=2)
    outputs.finish(catalogue.settings, workflow=1)
    metadata = {"cmspop.workflow": 1, "cmspop.stage": 1, "cmspop.pattern": 1, "cmspop.processing_done": True}
    assert catalogue.datasets[f"{grid.scope}:w1s1p1n0002"] == {
        "metadata": metadata | {"cmspop.number": 2},
        "frozen": True,
        "files": {"c"},
    }
    assert {did.partition(":")[2]: sorted(one["files"]) for did, one in catalogue.datasets.items()} == grid.contents()
    assert not catalogue.datasets[f"{grid.scope}:w2s1p1n0001"]["frozen"]


def test_a_put_that_metacat_failed_is_completed_by_the_next(grid, catalogue):
    catalogue.refusing = {"declare_files"}
    with pytest.raises(CmspopError, match=r"MetaCat at .* answered 500"):
        grid.put(["a"], settings=catalogue.settings)
    catalogue.refusing = set()
    grid.put(["a"], settings=catalogue.settings)
    assert catalogue.datasets[f"{grid.scope}:w1s1p1n0001"]["files"] == {"a"}


def test_metacat_refusals_are_named(grid, catalogue):
    theirs = {"namespace": grid.scope, "name": "a", "fid": "1", "size": 17, "checksums": {"adler32": "00000001"}}
    catalogue.files[f"{grid.scope}:a"] = theirs
    with pytest.raises(CmspopError, match="with other content"):
        grid.put(["a"], settings=catalogue.settings)
    for token, cause in [(make_token(), "refused the token"), ("hunter2", "does not hold a MetaCat token")]:
        (grid.scratch / "token").write_text(token)
        with pytest.raises(CmspopError, match=cause):
            grid.put(["b"], settings=catalogue.settings)
