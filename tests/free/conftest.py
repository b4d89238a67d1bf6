import pytest

from tests.free.worlds import World


@pytest.fixture
def world(tmp_path, spark):
    return World(tmp_path)
