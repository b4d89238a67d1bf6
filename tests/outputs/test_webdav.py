"""Logins, TLS and the ways in which WebDAV servers differ."""

import base64

import pytest

from cmspop import outputs
from tests.outputs.support import (
    assert_stored_once,
    configure,
    folders_in,
    make_files,
    numbered,
    put_with_kills,
    settings_in,
)
from tests.servers.process import free_port
from tests.servers.webdav import PASSWORD, USERNAME, webdav
from tests.servers.wsgi import serving
from tests.support.commands import cmspop, refusal

pytestmark = pytest.mark.services


def put(tmp_path, url, logins):
    job = make_files(tmp_path / "job", ["a"])
    return outputs.put(settings_in(tmp_path, webdav=logins), job, workflow=1, stage=1, patterns=[f"*:{url}"])


def refused(tmp_path, url, logins):
    job, config = make_files(tmp_path / "job", ["a"]), configure(tmp_path, webdav=logins)
    return refusal("outputs", "put", job, "--workflow=1", "--stage=1", f"--output-pattern=*:{url}", "--config", config)


def test_a_wrong_password_is_reported_and_leaves_nothing_to_wait_for(tmp_path):
    (wrong := tmp_path / "wrong").write_text("hunter2")
    with webdav(tmp_path / "dav") as server:
        message = refused(tmp_path, server.url, {server.url: server.login | {"password_file": str(wrong)}})
    assert "answered 401" in message
    assert "outputs.webdav" in message
    assert "hunter2" not in message
    assert outputs.list_datasets(settings_in(tmp_path), workflow=1) == []


def test_a_server_that_is_down_is_named(tmp_path):
    url = f"https://127.0.0.1:{free_port()}/data"
    assert f"{url}/1/1/1: cannot reach the WebDAV server" in refused(tmp_path, url, {})


def test_an_unknown_certificate_is_not_trusted(tmp_path):
    with webdav(tmp_path / "dav") as server:
        assert "CERTIFICATE_VERIFY_FAILED" in refused(tmp_path, server.url, {server.url: server.login | {"ca": None}})


def test_an_empty_ca_cert_does_not_make_rucio_trust_any_server(tmp_path):
    received = []

    def noting(application):
        return lambda environ, start_response: received.append(environ) or application(environ, start_response)

    with webdav(tmp_path / "dav", noting) as server:  # Any TLS server will do for one that poses as Rucio.
        (tmp_path / "rucio.cfg").write_text(
            f"[client]\nrucio_host = {server.url}\nauth_host = {server.url}\nauth_type = userpass\naccount = a\n"
            f"username = me\npassword = hunter2\nca_cert =\nauth_token_file_path = {tmp_path}/token\n"
        )
        config = configure(tmp_path, rucio={"scope": "test", "rse": "DISK"})
        said = refusal(
            "outputs", "list", "--workflow=1", "--config", config, env={"RUCIO_CONFIG": f"{tmp_path}/rucio.cfg"}
        )
    assert f"cannot reach Rucio at {server.url}" in said
    assert received == []


def test_a_web_page_is_not_taken_for_storage(tmp_path):
    def page(environ, start_response):
        start_response("200 OK", [("Content-Type", "text/html")])
        return [b"<p>Please log in"]

    with serving(page) as url:
        assert "not WebDAV" in refused(tmp_path, url, {})


@pytest.mark.parametrize("name", ["why?.txt", "a;1"])
def test_a_name_that_the_server_would_cut_short_is_refused(tmp_path, name):
    make_files(tmp_path / "job", [name])
    with webdav(tmp_path / "dav") as server:
        assert "servers misread" in refused(tmp_path, server.url, {server.url: server.login})
        assert_stored_once(server.files, [])


def test_a_login_goes_only_to_its_own_url(tmp_path):
    with webdav(tmp_path / "dav") as server:
        logins = {server.url: {"ca": server.login["ca"]}, f"{server.url}/mine/": server.login}
        with pytest.raises(OSError, match="answered 401"):
            put(tmp_path, f"{server.url}/mine2", logins)
        put(tmp_path, f"{server.url}/mine/sub", logins)
        assert_stored_once(server.files, ["a"])


def test_a_client_certificate_logs_in(tmp_path):
    with webdav(tmp_path / "dav", by_certificate=True) as server:
        login = {"ca": server.login["ca"]}
        with pytest.raises(OSError, match="cannot reach"):
            put(tmp_path, server.url, {server.url: login})
        put(tmp_path, server.url, {server.url: login | {"certificate": str(server.client_certificate)}})
        assert_stored_once(server.files, ["a"])


def test_a_door_that_takes_a_token_and_redirects_uploads(tmp_path):
    redirected = []

    def door(application):
        def answer(environ, start_response):
            if environ["HTTP_AUTHORIZATION"] == "Bearer my-token":
                environ["HTTP_AUTHORIZATION"] = "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
            if environ["REQUEST_METHOD"] == "PUT" and not environ["QUERY_STRING"]:
                redirected.append(environ["wsgi.input"].read())
                start_response("307 Temporary Redirect", [("Location", f"{environ['PATH_INFO']}?pool=1")])
                return []
            return application(environ, start_response)

        return answer

    (token := tmp_path / "token").write_bytes(b"\xef\xbb\xbfmy-token\r\n")
    with webdav(tmp_path / "dav", door) as server:
        put(tmp_path, server.url, {server.url: {"token_file": str(token), "ca": server.login["ca"]}})
        assert_stored_once(server.files, ["a"])
    assert len(redirected) == 1


def test_sixteen_jobs_some_killed(tmp_path, postgres_ledger):
    names = numbered(620)
    with webdav(tmp_path / "dav") as server:
        config = configure(tmp_path, webdav={server.url: server.login}, ledger=postgres_ledger, max_files=70)
        put_with_kills(tmp_path, ("--output-pattern", f"*:{server.url}/out", "--config", config), server.files, names)
        cmspop("outputs", "finish", "--workflow", 1, "--config", config)
    assert_stored_once(server.files, names)
    counts = {number: len(files) for number, files in folders_in(server.files / "out/1/1/1").items()}
    assert counts == dict.fromkeys(range(1, 9), 70) | {9: 60}
