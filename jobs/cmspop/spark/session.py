"""The Spark session of a command or DAG task."""

import logging
import os
import socketserver
import tempfile
import threading
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from py4j.protocol import INPUT_CONVERTER
from pyspark import SparkContext

from cmspop import progress
from cmspop.archive.folders import Inputs
from cmspop.settings import Settings
from cmspop.spark.context import Spark
from cmspop.spark.failures import spark_errors
from cmspop.spark.jvm import running_jvm
from cmspop.spark.launch import command_master, is_embedded, plan_launch

__all__ = ["spark_errors", "spark_session"]

log = logging.getLogger(__name__)
_running: list[SparkContext] = []


@contextmanager
def spark_session(settings: Settings, name: str, days: Iterable[Inputs] = ()) -> Iterator[Spark]:
    """Sized for the largest of `days`. Inside another session, it shares that one's application."""
    # On the first call to Java, PySpark's converters of NumPy's values would import pandas. No job passes any.
    INPUT_CONVERTER[:] = [each for each in INPUT_CONVERTER if not type(each).__name__.startswith("Numpy")]
    # Failures are explained while the JVM is still there to be asked about them.
    with ExitStack() as stack, spark_errors():
        if not _running:
            # Under spark-submit the JVM is already there, with the properties that the DAG task gave it.
            submitted = "PYSPARK_GATEWAY_PORT" in os.environ
            context = SparkContext() if submitted else _start(settings, name, stack)
            stack.callback(_stop, context)
            if not is_embedded(str(context.master)):
                _send_own_code(context, stack)
            _running.append(context)
            stack.callback(_running.clear)
        yield Spark.sized_for(_running[0], settings, days)


def _start(settings: Settings, name: str, stack: ExitStack) -> SparkContext:
    master, verbose = command_master(settings), log.isEnabledFor(logging.DEBUG)
    with progress.step("Starting Spark"):
        launch = stack.enter_context(plan_launch(settings, master, verbose))
        gateway = stack.enter_context(running_jvm(launch, master, f"cmspop {name}", verbose))
        stack.callback(_forget_jvm)
        context = SparkContext(gateway=gateway)
    context.pythonExec = launch.properties["spark.pyspark.python"]  # PySpark looks only in the environment.
    return context


def _stop(context: SparkContext) -> None:
    accumulators, context._accumulatorServer = context._accumulatorServer, None  # type: ignore[assignment]
    try:
        context.stop()
    except ConnectionError:
        context.stop()  # The JVM is gone. A second call passes over it, and frees the rest.
    if accumulators:  # It notices only once a second that it should end, and nothing needs to wait for that.
        accumulators.server_shutdown = True
        accumulators.handle_error = lambda *_: None  # type: ignore[method-assign]  # The JVM may hang up first.
        threading.Thread(target=socketserver.BaseServer.shutdown, args=[accumulators], daemon=True).start()
        accumulators.server_close()
        if isinstance(accumulators.server_address, str):
            Path(accumulators.server_address).unlink(missing_ok=True)


def _forget_jvm() -> None:
    """PySpark would give the next session of this process the JVM that has just ended."""
    SparkContext._gateway = SparkContext._jvm = None


def _send_own_code(context: SparkContext, stack: ExitStack) -> None:
    """Executors put it first on their path, so they run the driver's cmspop whatever is installed there."""
    package = Path(__file__).parents[1]
    code = Path(stack.enter_context(tempfile.TemporaryDirectory()), "cmspop.zip")
    with zipfile.ZipFile(code, "w", strict_timestamps=False) as archive:
        for file in package.rglob("*.py"):
            archive.write(file, file.relative_to(package.parent))
    context.addPyFile(str(code))
