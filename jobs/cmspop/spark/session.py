"""The Spark session of a command or DAG task, with Spark's failures turned into short messages."""

import importlib
import logging
import os
import re
import shutil
import subprocess
import tempfile
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway

from cmspop import progress
from cmspop.archive.folders import Inputs
from cmspop.errors import CmspopError, DataError
from cmspop.settings import Settings
from cmspop.spark.context import Spark
from cmspop.spark.installation import spark_defaults
from cmspop.spark.launch import plan_launch
from cmspop.storage import is_local

log = logging.getLogger(__name__)
_running: list[SparkContext] = []


@contextmanager
def spark_session(settings: Settings, name: str, days: Iterable[Inputs] = ()) -> Iterator[Spark]:
    """Sized for the largest of `days`. Inside another session, it shares that one's application."""
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # No job here uses pandas.
    with spark_errors(), ExitStack() as stack:
        if not _running:
            # Under spark-submit the JVM is already there, with the properties that the DAG task gave it.
            submitted = "PYSPARK_GATEWAY_PORT" in os.environ
            _running.append(stack.enter_context(SparkContext() if submitted else _launch(settings, name)))
            stack.callback(_running.clear)
        yield Spark.sized_for(_running[0], settings.storage, days)


def _launch(settings: Settings, name: str) -> SparkContext:
    if not os.environ.get("JAVA_HOME") and not shutil.which("java"):
        raise CmspopError("Spark needs Java 17 or later: put `java` on PATH or set JAVA_HOME")
    site_master = None if is_local(settings.root) else spark_defaults().get("spark.master")
    master = settings.master or settings.spark_properties.get("spark.master") or site_master or "local[*]"
    verbose = log.isEnabledFor(logging.DEBUG)
    launch = plan_launch(settings, master, verbose)
    os.environ.update(launch.environment)
    conf = SparkConf().setAll(list(launch.properties.items())).setMaster(master).setAppName(f"cmspop {name}")
    # PySpark imports this, and pandas with it, at its first call to Java. It takes a second, as Java's start does.
    threading.Thread(target=importlib.import_module, args=["pyspark.testing.utils"]).start()
    with progress.step("Starting Spark"), tempfile.TemporaryFile("w+") as noise:
        try:
            gateway = launch_gateway(conf, {} if verbose else {"stdout": noise, "stderr": subprocess.STDOUT})  # type: ignore[no-untyped-call]
        except PySparkException:
            noise.seek(0)
            said = [line.strip() for line in noise if not line.startswith(("\t", "WARN"))]
            raise CmspopError(f"Spark did not start on {master}: {' '.join(said[:3])}") from None
        return SparkContext(conf=conf, gateway=gateway)


@contextmanager
def spark_errors() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError) as error:
        log.debug("Spark's failure in full", exc_info=True)
        text = str(error)
        if ours := re.search(r"^cmspop\.errors\.(\w+): (.*)", text, re.MULTILINE):
            raise (DataError if ours[1] == DataError.__name__ else CmspopError)(ours[2]) from None
        causes = re.findall(r"^([\w.]+(?:Error|Exception): .*)|^(?:Caused by|): (.*)", text, re.MULTILINE)
        cause = "".join(causes[-1]) if causes else text.strip().partition("\n")[0]
        raise CmspopError(f"Spark failed: {cause[:500]} (`--verbose` shows its log)") from None
