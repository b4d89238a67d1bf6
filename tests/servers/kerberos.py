"""A Kerberos realm of our own, served by MIT's KDC. No system file is read or changed."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.servers.process import free_port, is_listening, running

REALM = "CMSPOP.TEST"
_CONFIGURATION = """[libdefaults]
  default_realm = {realm}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  udp_preference_limit = 1
[realms]
  {realm} = {{
    kdc = 127.0.0.1:{port}
    kdc_listen = 127.0.0.1:{port}
    kdc_tcp_listen = 127.0.0.1:{port}
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
    max_renewable_life = 7d
  }}
[logging]
  kdc = STDERR
"""


class Realm:
    """`environment` points MIT's programs and Java at this realm, and at a ticket cache that does not exist."""

    def __init__(self, folder, port):
        self._folder = folder
        (configuration := folder / "krb5.conf").write_text(_CONFIGURATION.format(realm=REALM, port=port, folder=folder))
        self.environment = {
            "KRB5_CONFIG": str(configuration),
            "KRB5_KDC_PROFILE": str(configuration),
            "KRB5CCNAME": f"FILE:{folder}/no-ticket",
            "JAVA_TOOL_OPTIONS": f"-Djava.security.krb5.conf={configuration}",
        }
        self._run("/usr/sbin/kdb5_util", "create", "-s", "-P", "test-only", "-r", REALM)

    def keytab(self, principal):
        """The principal's keytab. The principal is added on first use."""
        keytab = self._folder / f"{principal.replace('/', '-')}.keytab"
        if not keytab.exists():
            self._run("/usr/sbin/kadmin.local", "addprinc", "-randkey", principal)
            self._run("/usr/sbin/kadmin.local", "ktadd", "-k", keytab, principal)
        return keytab

    def kinit(self, principal, cache, lifetime="1d"):
        """Put a new ticket in the file `cache`, and return the value of KRB5CCNAME for it."""
        self._run("kinit", "-k", "-t", self.keytab(principal), "-c", f"FILE:{cache}", "-l", lifetime, principal)
        return f"FILE:{cache}"

    def _run(self, *command):
        done = subprocess.run(command, env=os.environ | self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@contextmanager
def kerberos():
    assert Path("/usr/sbin/krb5kdc").exists(), "run tests/servers/install_kerberos.sh"
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="cmspop-kdc-") as folder:
        realm = Realm(Path(folder), port)
        command, environment = ["/usr/sbin/krb5kdc", "-n"], os.environ | realm.environment
        with running(command, Path(folder, "log"), lambda: is_listening(port), env=environment):
            yield realm
