import pytest

from tests.reports.outputs import Outputs


@pytest.fixture
def outputs(tmp_path):
    return Outputs(tmp_path)
