import json
import subprocess
from pathlib import Path

import pytest

from tests.servers.process import INSTALLED

PROJECT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def compose(tmp_path_factory):
    """Runs `docker-compose config` with the given file of secrets."""
    program = next(INSTALLED.glob("compose/**/docker-compose"))

    def config(secrets):
        command = [program, "--env-file", secrets, "config", "--format", "json"]
        return subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)

    return config


@pytest.fixture(scope="session")
def services(compose, tmp_path_factory):
    """The services of docker-compose.yaml, as compose itself reads them after `make .env`."""
    folder = tmp_path_factory.mktemp("secrets")
    subprocess.run(["make", "--file", PROJECT / "Makefile", ".env"], cwd=folder, check=True, capture_output=True)
    done = compose(folder / ".env")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]
