import json

import pytest
from playwright.sync_api import expect

from cmspop.settings import Settings
from tests.web.server import api_server, chromium


@pytest.fixture
def settings(tmp_path):
    return Settings(root=str(tmp_path))


@pytest.fixture(scope="session")
def _api_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    with api_server(folder, {"root": str(folder)}) as server:
        yield server


@pytest.fixture
def server(_api_server, settings):
    """The page reads its settings at each request, so one server shows each test its own outputs."""
    _api_server.settings_file.write_text(json.dumps({"root": settings.root}))
    return _api_server


@pytest.fixture
def client(server):
    with server.client() as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, because no other test can run an event loop while Playwright does."""
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def _logged_in(browser, _api_server):
    context = browser.new_context(viewport={"width": 1400, "height": 900})
    context.set_default_timeout(90_000)
    with context.new_page() as tab:
        tab.goto(_api_server.url)
        _api_server.log_in(tab)
    return context


@pytest.fixture
def tab(_logged_in, server):
    """A new tab of a viewer's browser. Afterwards, no other host was asked, and no script failed or was blocked."""
    asked, faults = [], []
    with _logged_in.new_page() as tab:
        tab.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
        tab.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        tab.on("pageerror", lambda error: "page.js" in error.stack and faults.append(error.stack))
        yield tab
    assert asked
    assert [url for url in asked if not url.startswith(server.url.removesuffix("airflow/"))] + faults == []


@pytest.fixture
def open_page(tab, server):
    """Opens a view inside Airflow, as from a bookmark, and returns its frame."""

    def open_page(view=""):
        tab.goto(server.framed(view))
        return tab.frame_locator("iframe")

    return open_page
