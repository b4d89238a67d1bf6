"""A real Airflow API server with the plugin, and a browser logged in to it."""

import json
import secrets
import shutil
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import jwt
from playwright.sync_api import sync_playwright

from tests.servers.process import free_port, is_listening, running
from tests.support.airflow import local_airflow

USERS = {"admin": "admin", "viewer": "viewer", "stranger": "", "physicist": "viewer", "neighbour": "viewer"}


@dataclass
class Server:
    url: str  # Airflow's, ending in a slash.
    password: str
    settings_file: Path
    jwt_secret: str = secrets.token_hex(32)

    def framed(self, view):
        """The address of a view inside Airflow's own UI."""
        return f"{self.url}plugin/data-popularity/airflow/cmspop/{view}"

    def client(self, user="viewer"):
        login = {"username": user, "password": self.password}
        answer = httpx.post(f"{self.url}auth/token", json=login, timeout=120, trust_env=False).raise_for_status()
        headers = {"Authorization": f"Bearer {answer.json()['access_token']}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def expire_session(self, context):
        """Give the browser its own token, as it will be once its time is up."""
        [cookie] = (cookie for cookie in context.cookies() if cookie["name"] == "_token")
        claims = jwt.decode(cookie["value"], options={"verify_signature": False})
        header = jwt.get_unverified_header(cookie["value"])
        token = jwt.encode(claims | {"exp": claims["iat"] - 3600}, self.jwt_secret, headers=header)
        context.add_cookies([cookie | {"value": token}])

    def log_in(self, page):
        """On the login form, which the browser shows or is on its way to."""
        page.locator("input[name=username]").fill("viewer")
        page.locator("input[name=password]").fill(self.password)
        page.locator("button[type=submit]").click()
        page.get_by_text("Data popularity").first.wait_for()


@contextmanager
def api_server(folder, settings):
    """Under a path, as behind a proxy, so that a link which forgets the path is caught."""
    airflow, port, password = local_airflow(folder, settings), free_port(), secrets.token_urlsafe(12)
    airflow.run("reserialize.log", "airflow", "dags", "reserialize")
    passwords = dict.fromkeys(USERS, password)
    (airflow.home / "simple_auth_manager_passwords.json.generated").write_text(json.dumps(passwords))
    server = Server(f"http://127.0.0.1:{port}/airflow/", password, airflow.settings_file)
    environment = airflow.environment | {
        "AIRFLOW__API__BASE_URL": server.url,
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{user}:{role}" for user, role in USERS.items()),
        "AIRFLOW__CORE__AUTH_MANAGER": "tests.web.auth_manager.PerDagAuthManager",
        "AIRFLOW__API_AUTH__JWT_SECRET": server.jwt_secret,
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    command = [sys.executable, "-m", "airflow", "api-server", "--host", "127.0.0.1", "--port", port]
    with running(command, airflow.home / "api-server.log", lambda: is_listening(port), env=environment):
        yield server


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "run tests/servers/install_chromium.sh"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
