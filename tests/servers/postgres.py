"""A fresh PostgreSQL cluster on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.servers.process import free_port, running

USER, PASSWORD = "tester", "pg-test-only"


@contextmanager
def postgres():
    """Yield the SQLAlchemy URL of an empty database. Its user may create further databases and schemas."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    assert installed, "run tests/servers/install_postgres.sh"
    programs, port = installed[-1].parent, free_port()
    # Not under pytest's folder, which only its owner can enter: PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="cmspop-postgres-") as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody", "nogroup")
            options |= {"user": "nobody", "group": "nogroup", "extra_groups": []}
        initdb = [programs / "initdb", "-D", "data", "-U", USER, "-A", "scram-sha-256", "-E", "UTF8", "--locale=C"]
        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        subprocess.run([*initdb, "--pwfile=password", "--no-sync"], check=True, stdout=subprocess.DEVNULL, **options)

        def ready():
            return subprocess.run([programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]).returncode == 0

        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "fsync=off"]
        with running(command, Path(folder, "log"), ready, **options) as server:
            try:
                yield f"postgresql+psycopg://{USER}:{PASSWORD}@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGINT)  # On SIGTERM it would wait for every client to leave.
                server.wait(30)
