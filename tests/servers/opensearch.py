"""A one-node OpenSearch, with no login and no TLS."""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.servers.process import INSTALLED, free_port, is_listening, running

JAVA_OPTIONS = "-Xms512m\n-Xmx512m\n-XX:TieredStopAtLevel=1\n-Djava.io.tmpdir={tmp}\n"


@contextmanager
def opensearch_server():
    """Yield the server's address."""
    installed = INSTALLED / "opensearch/libexec/opensearch"
    assert installed.is_dir(), "run tests/servers/install_opensearch.sh first"
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def ready():
        return is_listening(port) and httpx.get(f"{url}/_cluster/health", timeout=60).is_success

    with tempfile.TemporaryDirectory(prefix="opensearch-") as folder:
        # A copy, because OpenSearch refuses to run as root and `nobody` may be unable to read the checkout.
        home = shutil.copytree(installed, Path(folder) / "home")
        for name in ("plugins", "logs", "tmp"):
            (home / name).mkdir(exist_ok=True)
        (home / "config/jvm.options").write_text(JAVA_OPTIONS.format(tmp=home / "tmp"))
        (home / "config/opensearch.yml").write_text(
            "discovery.type: single-node\n"
            "network.host: 127.0.0.1\n"
            f"http.port: {port}\n"
            "transport.port: 0\n"
            "cluster.routing.allocation.disk.threshold_enabled: false\n"
        )
        account = {}
        if os.geteuid() == 0:
            account = {"user": "nobody", "group": "nogroup", "extra_groups": []}
            for path in (folder, *Path(folder).rglob("*")):
                shutil.chown(path, "nobody", "nogroup")
        environment = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": str(Path(shutil.which("java")).resolve().parents[1]),
            "OPENSEARCH_TMPDIR": str(home / "tmp"),
        }
        with running([home / "bin/opensearch"], home / "output.log", ready, env=environment, cwd=home, **account):
            yield url
