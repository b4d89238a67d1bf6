import json

import pytest

from cmspop.settings import Settings
from tests.web.server import api_server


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
