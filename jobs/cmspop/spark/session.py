"""The Spark session of a command or DAG task, with Spark's failures turned into short messages."""

import logging
import math
import os
import re
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from cmspop import progress, storage
from cmspop.archive.folders import Inputs
from cmspop.errors import CmspopError, DataError
from cmspop.settings import Settings
from cmspop.spark.launch import is_embedded, plan_launch
from cmspop.spark_installation import spark_defaults

log = logging.getLogger(__name__)
_INPUT_BYTES_PER_PARTITION = 400 << 20


@contextmanager
def spark_session(settings: Settings, name: str) -> Iterator[SparkSession]:
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # No job here uses pandas.
    if running := SparkSession.getActiveSession():  # A program that calls our jobs keeps its own session.
        with spark_errors():
            yield running
        return
    with spark_errors():
        # Under spark-submit the JVM is already running, with the properties that the DAG task gave it.
        context = SparkContext() if "PYSPARK_GATEWAY_PORT" in os.environ else _launch(settings, name)
        try:
            yield SparkSession(context)
        finally:
            context.stop()


def _launch(settings: Settings, name: str) -> SparkContext:
    if not os.environ.get("JAVA_HOME") and not shutil.which("java"):
        raise CmspopError("Spark needs Java 17 or later: put `java` on PATH or set JAVA_HOME")
    site_master = None if storage.is_local(settings.root) else spark_defaults().get("spark.master")
    master = settings.master or settings.spark_properties.get("spark.master") or site_master or "local[*]"
    verbose = log.isEnabledFor(logging.DEBUG)
    launch = plan_launch(settings, master, verbose)
    os.environ.update(launch.environment)
    conf = SparkConf().setAll(list(launch.properties.items())).setMaster(master).setAppName(f"cmspop {name}")
    with progress.step("Starting Spark"), tempfile.TemporaryFile("w+") as noise:
        try:
            gateway = launch_gateway(conf, {} if verbose else {"stdout": noise, "stderr": subprocess.STDOUT})  # type: ignore[no-untyped-call]
        except PySparkException:
            noise.seek(0)
            said = [line.strip() for line in noise if not line.startswith(("\t", "WARNING"))]
            raise CmspopError(f"Spark did not start on {master}: {' '.join(said[:3])}") from None
        return SparkContext(conf=conf, gateway=gateway)


def fit_partitions(spark: SparkSession, *days: Inputs) -> None:
    """Embedded Spark runs without adaptive execution, so its shuffles are sized here. A cluster sizes its own."""
    context = spark.sparkContext
    if is_embedded(str(context.master)) and not context.getConf().contains("spark.sql.shuffle.partitions"):
        files = [[file for source in inputs.values() for file in source.files] for inputs in days]
        input_bytes = max(sum(file.size * _growth(file.path) for file in day) for day in files)
        cores = context.defaultParallelism
        waves = math.ceil(input_bytes / _INPUT_BYTES_PER_PARTITION / cores)
        spark.conf.set("spark.sql.shuffle.partitions", max(1, min(waves * cores, input_bytes >> 20)))


def _growth(path: str) -> int:
    return 4 if path.endswith((".gz", ".avro")) else 1


@contextmanager
def spark_errors() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError) as error:
        log.debug("Spark's failure in full", exc_info=True)
        text = str(error)
        if ours := re.search(r"^cmspop\.errors\.(\w+): (.*)", text, re.MULTILINE):
            raise (DataError if ours[1] == DataError.__name__ else CmspopError)(ours[2]) from None
        causes = re.findall(r"^(?:Caused by|): (.*)|^(\w+Error: .*)", text, re.MULTILINE)
        cause = "".join(causes[-1]) if causes else text.strip().partition("\n")[0]
        raise CmspopError(f"Spark failed: {cause[:500]} (`--verbose` shows its log)") from None
