"""Installed outside the checkout, the demo runs and Airflow finds the DAGs and the page."""

import os
import re
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import httpx
import psutil
import pytest

from tests.servers.process import wait_until
from tests.support.commands import BIN

pytestmark = [pytest.mark.services, pytest.mark.timeout(1800)]
PROJECT = Path(__file__).parents[2]
DAG_IDS = sorted(file.stem for file in (PROJECT / "dags").glob("*.py"))


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(folder, requirement):
    """Into an environment of its own, with no extra. Returns its `cmspop`."""
    run(BIN / "python", "-m", "venv", "--without-pip", folder / "venv")
    pins = ["--constraint", PROJECT / "constraints.txt"]
    run(BIN / "uv", "pip", "install", "--compile-bytecode", "--python", folder / "venv", *pins, requirement)
    return folder / "venv/bin/cmspop"


@pytest.fixture
def environment(tmp_path):
    return os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}


def test_from_a_git_url(tmp_path, environment):
    source = tmp_path / "source"
    for name in ("dags", "jobs", "plugins"):
        shutil.copytree(PROJECT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("LICENSE", "README.md", "pyproject.toml"):
        shutil.copy(PROJECT / name, source)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *arguments, cwd=source)
    printed = run(install(tmp_path, f"git+file://{source}"), "demo", cwd=tmp_path, env=environment)
    assert "The most read datasets of 2017-02-01" in printed
    places = re.findall(rf"{tmp_path}/cmspop-demo/\S+", printed)
    assert len(places) > 7
    assert all(Path(place).exists() for place in places)


def test_from_a_wheel_with_the_web_ui(tmp_path, environment):
    run(BIN / "uv", "build", "--out-dir", tmp_path / "dist", PROJECT)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    packages = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert packages == {"cmspop", "cmspop_airflow"}

    command, printed = [install(tmp_path, wheel), "demo", "--present", "--ui"], tmp_path / "printed"
    with printed.open("w") as file:
        demo = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=file, stderr=file)
    try:
        wait_until(lambda: demo.poll() is not None or "Ctrl-C" in printed.read_text(), "the login", 1200)
        login = re.search(r"Open (\S+) .* Login: (\w+) / (\S+)", printed.read_text())
        assert login, printed.read_text()
        address, user, password = login.groups()
        token = httpx.post(f"{address}/auth/token", json={"username": user, "password": password}).json()[
            "access_token"
        ]
        with httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, timeout=60) as api:
            wait_until(
                lambda: sorted(dag["dag_id"] for dag in api.get("/api/v2/dags").json()["dags"]) == DAG_IDS, "DAGs"
            )
            [view] = [
                view for plugin in api.get("/api/v2/plugins").json()["plugins"] for view in plugin["external_views"]
            ]
            assert "Data popularity" in api.get(view["href"], follow_redirects=True).text
        family = psutil.Process(demo.pid).children(recursive=True)
        listening = [c for c in psutil.net_connections() if c.status == "LISTEN" and c.pid in {p.pid for p in family}]
        assert {connection.laddr.ip.removeprefix("::ffff:") for connection in listening} == {"127.0.0.1"}
    finally:
        demo.send_signal(signal.SIGINT)
        demo.wait(60)
    assert demo.returncode == 0
    survivors = psutil.process_iter(["cmdline", "environ"])
    assert not [p for p in survivors if (p.info["environ"] or {}).get("AIRFLOW_HOME", "").startswith(str(tmp_path))]
