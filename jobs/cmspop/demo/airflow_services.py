"""Airflow's web UI and scheduler for the demo, on loopback only."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil

from cmspop.demo.local_airflow import LocalAirflow
from cmspop.errors import CmspopError

USER = "admin"
PASSWORD_FILE = "password"
_START_SECONDS = 300
# `airflow standalone` would open log servers on every interface, and leave processes behind.
_SERVICES = (("api-server",), ("scheduler", "--skip-serve-logs"), ("dag-processor",))
_MARK = "CMSPOP_DEMO_SERVICES"


def choose_port(wanted: int | None) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # The UI may have been stopped a moment ago.
        try:
            probe.bind(("127.0.0.1", wanted or 8080))
        except OSError as error:
            if wanted:
                raise CmspopError(f"port {wanted} cannot be used: {error.strerror}") from None
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def set_password(airflow: LocalAirflow, password: str) -> None:
    """For Airflow's simple login, and for `cmspop backfill`."""
    airflow.home.mkdir(mode=0o700, exist_ok=True)
    (airflow.home / PASSWORD_FILE).write_text(password)
    (airflow.home / "simple_auth_manager_passwords.json.generated").write_text(json.dumps({USER: password}))


@contextmanager
def airflow_services(airflow: LocalAirflow, port: int) -> Iterator[str]:
    """Yields the password once the UI answers and the scheduler is alive."""
    if not (password_file := airflow.home / PASSWORD_FILE).exists():
        airflow.create()
        # So that runs can be triggered at once.
        airflow.run("dags.log", "airflow", "dags", "reserialize", AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION="false")
        set_password(airflow, secrets.token_urlsafe(12))
    address = f"http://127.0.0.1:{port}"
    environment = airflow.environment | {
        # The archive never grows, so a scheduled run could only wait. Manual runs and backfills still work.
        "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false",
        _MARK: secrets.token_hex(8),
        "SPT_NOENV": "1",  # Or Airflow's setproctitle writes over the mark, and the API server is never stopped.
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": address,
        "AIRFLOW__CORE__PARALLELISM": "4",
        "NO_PROXY": "127.0.0.1",
    }
    with ExitStack() as stack:
        stack.callback(_stop_marked, environment[_MARK])
        services = {
            service[0]: subprocess.Popen(
                [sys.executable, "-m", "airflow", *service],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context((airflow.home / f"{service[0]}.log").open("w")),
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            for service in _SERVICES
        }
        deadline = time.monotonic() + _START_SECONDS
        while not _is_healthy(address):
            stopped = [name for name, process in services.items() if process.poll() is not None]
            if stopped or time.monotonic() > deadline:
                raise CmspopError(f"Airflow did not start: see {airflow.home}/{[*stopped, 'api-server'][0]}.log")
            time.sleep(0.5)
        yield password_file.read_text()


def _is_healthy(address: str) -> bool:
    try:
        health = httpx.get(f"{address}/api/v2/monitor/health", trust_env=False).raise_for_status().json()
    except httpx.HTTPError:
        return False
    return bool(health["scheduler"]["status"] == "healthy")


def _stop_marked(mark: str) -> None:
    """By a mark in their environment, because tasks leave their parents' process groups."""
    impatience = signal.signal(signal.SIGINT, signal.SIG_IGN)
    for stop in (signal.SIGTERM, signal.SIGKILL):
        ours = [p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get(_MARK) == mark]
        for process in ours:
            with suppress(ProcessLookupError):
                os.kill(process.pid, stop)
        psutil.wait_procs(ours, timeout=5)
    signal.signal(signal.SIGINT, impatience)
