import subprocess
from pathlib import Path

import pytest
import yaml

PROJECT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def compose():
    """Runs `docker-compose config` with the given file of secrets."""

    def config(secrets):
        command = ["/usr/bin/docker-compose", "--env-file", secrets, "config"]
        return subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)

    return config


@pytest.fixture(scope="session")
def services(compose, tmp_path_factory):
    """The services of docker-compose.yaml, as compose itself reads them after `make .env`."""
    folder = tmp_path_factory.mktemp("secrets")
    subprocess.run(["make", "--file", PROJECT / "Makefile", ".env"], cwd=folder, check=True, capture_output=True)
    done = compose(folder / ".env")
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)["services"]
