"""A real Rucio server on PostgreSQL, on loopback."""

import os
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from tests.servers.postgres import postgres
from tests.servers.process import INSTALLED, free_port, is_listening, running

ACCOUNT, USERNAME, PASSWORD = "root", "tester", "rucio-test-only"
_CMS_POLICY = {
    "RUCIO_POLICY_PACKAGE": "tests.servers.cms_policy",
    "PYTHONPATH": str(Path(__file__).parents[2]),
    "RUCIO_HTTPD_ENCODED_SLASHES_NO_DECODE": "true",  # Cheroot leaves the %2F in a name as it is.
}


class Rucio:
    """`url` is its address, and `config` a rucio.cfg that logs a client in to it."""

    def __init__(self, folder, database, like_cms):
        self.database, policy = database, _CMS_POLICY if like_cms else {}
        self.environment = os.environ | policy | {"RUCIO_CONFIG": str(folder / "server.cfg")}  # For a daemon too.
        self._folder, self._port, self._process = folder, free_port(), ExitStack()
        self.url = f"http://127.0.0.1:{self._port}"
        self.config = self.write_client_config(folder / "rucio.cfg")
        (migrations,) = INSTALLED.glob("rucio/lib/*/site-packages/rucio/db/sqla/migrate_repo")
        (folder / "alembic.ini").write_text(
            f"[alembic]\nsqlalchemy.url = {database}\nscript_location = {migrations}\n"
            "[loggers]\nkeys = root\n[handlers]\nkeys =\n[formatters]\nkeys =\n"
            "[logger_root]\nlevel = WARN\nhandlers =\n"
        )
        (folder / "server.cfg").write_text(
            "[common]\nloglevel = WARNING\n"
            f"[database]\ndefault = {database}\npool_size = 16\n"
            f"[alembic]\ncfg = {folder}/alembic.ini\n"
            f"[cache]\nurl = unix:{folder}/no-memcached.sock\n"  # The default is a port that is not ours.
            f"[bootstrap]\nuserpass_identity = {USERNAME}\nuserpass_pwd = {PASSWORD}\n"
            "userpass_email = tester@example.org\n"
            "[api]\nendpoints = accountlimits, accounts, auth, dids, ping, replicas, rses, rules, scopes\n"
        )

    def write_client_config(self, path, password=PASSWORD):
        path.write_text(
            f"[client]\nrucio_host = {self.url}\nauth_host = {self.url}\nauth_type = userpass\n"
            f"account = {ACCOUNT}\nusername = {USERNAME}\npassword = {password}\n"
            f"auth_token_file_path = {path}.tokens/token\nrequest_retries = 1\n"
        )
        return path

    def start(self):
        """Serve on the same port and from the same database as before."""
        # -P keeps this folder, and so this file, from hiding the `rucio` package.
        command = [INSTALLED / "rucio/bin/python", "-P", Path(__file__).with_name("rucio_app.py"), self._port]
        self._process.enter_context(
            running(command, self._folder / "log", lambda: is_listening(self._port), env=self.environment)
        )

    def stop(self):
        self._process.close()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def client(self):
        """Rucio's own client, logged in as the root account."""
        from rucio.client import Client
        from rucio.common.config import clean_cached_config

        clean_cached_config()
        try:
            with mock.patch.dict(os.environ, RUCIO_CONFIG=str(self.config)):
                return Client()
        finally:
            clean_cached_config()

    def add_storage(self, name, scheme="file", hostname="localhost", port=0, prefix="/nowhere/", impl="posix"):
        """Add an RSE with one protocol and no quota. With the defaults it serves to register replicas on."""
        client = self.client()
        client.add_rse(name)
        use = {"read": 1, "write": 1, "delete": 1}
        protocol = {"scheme": scheme, "hostname": hostname, "port": port, "prefix": prefix}
        client.add_protocol(
            name, protocol | {"impl": f"rucio.rse.protocols.{impl}.Default", "domains": {"lan": use, "wan": use}}
        )
        client.set_local_account_limit(ACCOUNT, name, -1)


@contextmanager
def rucio(like_cms=False):
    """Yield a running `Rucio` that has no scopes or RSEs yet. With `like_cms`, it takes only CMS's names."""
    assert (INSTALLED / "rucio").exists(), "run tests/servers/install_rucio.sh"
    with postgres() as database, tempfile.TemporaryDirectory(prefix="cmspop-rucio-") as folder:
        server = Rucio(Path(folder), database, like_cms)
        server.start()
        try:
            yield server
        finally:
            server.stop()
