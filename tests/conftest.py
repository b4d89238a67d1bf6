import logging
import os
from dataclasses import replace

import pytest

os.environ.pop("CMSPOP_CONFIG", None)
logging.getLogger("py4j").setLevel(logging.WARNING)  # It logs at exit, after pytest has closed the streams.


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One embedded Spark. Commands that run in this process share it."""
    from cmspop.settings import Settings
    from cmspop.spark.session import spark_session

    with spark_session(Settings(root=str(tmp_path_factory.mktemp("spark")), master="local[2]"), "tests") as session:
        yield session


@pytest.fixture
def seven_buckets(spark, monkeypatch):
    """Test data is so small that it would fill one bucket, in which even a join on the wrong key is right."""
    from cmspop.spark.context import Spark

    sized_for = Spark.sized_for
    monkeypatch.setattr(Spark, "sized_for", lambda *arguments: replace(sized_for(*arguments), buckets=7))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"No test may be skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"No module may be skipped: {report.longrepr}"
    return report
