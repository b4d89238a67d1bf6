"""Spark's failures as short messages, each with its remedy where one is known."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkContext
from pyspark.errors import PySparkException

from cmspop.errors import CmspopError
from cmspop.spark.executor_archive import REBUILD

log = logging.getLogger(__name__)
MORE_WORKER_MEMORY = (
    "On a cluster, raise `spark.executor.memoryOverhead` in the setting `spark_conf`. "
    "On one machine, run fewer tasks at once with the setting `master`, such as local[2]"
)
_MORE_JAVA_MEMORY = "Raise `spark.driver.memory`, or on a cluster `spark.executor.memory`, in the setting `spark_conf`"
# Spark has no exception class for these, and reports a lost executor only in words.
_KNOWN = {
    r"Python worker exited unexpectedly": (
        f"a Python worker was killed, most likely for lack of memory. {MORE_WORKER_MEMORY}"
    ),
    r"exceeding \w+ memory limits|beyond the '\w+' memory limit|[Ee]xit (code|status)(:| is)? 137\b": (
        f"an executor was killed, most likely for lack of memory. {MORE_WORKER_MEMORY}"
    ),
    r"java\.lang\.OutOfMemoryError|[Ee]xit (code|status)(:| is)? 52\b": f"Java ran out of memory. {_MORE_JAVA_MEMORY}",
    r"UnsupportedClassVersionError": "the nodes' Java is too old for Spark: set `executor_archive`",
}


class _Cause(NamedTuple):
    java_class: str
    message: str


@contextmanager
def spark_errors() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError, ConnectionError) as error:
        if _jvm_is_gone():
            raise CmspopError(f"Spark's JVM was killed, most likely for lack of memory. {MORE_WORKER_MEMORY}") from None
        if isinstance(error, ConnectionError):
            raise
        log.debug("Spark's failure in full", exc_info=True)
        raise _explain(error) from None


def _jvm_is_gone() -> bool:
    try:
        if SparkContext._jvm is not None:
            SparkContext._jvm.java.lang.System.nanoTime()
    except (Py4JError, ConnectionError):
        return True
    return False


def _explain(error: Exception) -> CmspopError:
    causes = _causes(error)
    root = causes[-1]
    if root.java_class.endswith(".PythonException"):
        return _failure_in_python(root.message)
    story = "\n".join(": ".join(cause) for cause in causes)
    if known := next((message for sign, message in _KNOWN.items() if re.search(sign, story)), None):
        return CmspopError(f"Spark failed: {known}")
    return _unexplained(root.message.strip().partition("\n")[0] or root.java_class)


def _causes(error: Exception) -> list[_Cause]:
    """Outermost first."""
    if not isinstance(error, Py4JJavaError):
        return [_Cause(type(error).__name__, str(error))]
    causes, thrown = [], error.java_exception
    while thrown is not None:
        causes.append(_Cause(thrown.getClass().getName(), thrown.getMessage() or ""))
        thrown = thrown.getCause()
    return causes


def failure_in_task(error: BaseException) -> CmspopError:
    kind = MemoryError if isinstance(error, MemoryError) else type(error)
    return _raised_in_python(f"{kind.__name__}: {error}".partition("\n")[0])


def _failure_in_python(traceback: str) -> CmspopError:
    """For a task that failed before our code in it began. All that Java keeps is the printed traceback."""
    raised = re.findall(r"^[\w.]+(?:Error|Exception)\b.*", traceback, re.MULTILINE) or traceback.strip().splitlines()
    return _raised_in_python(raised[-1])


def _raised_in_python(raised: str) -> CmspopError:
    if raised.partition(":")[0].endswith("MemoryError"):
        return CmspopError(f"Spark failed: a Python worker ran out of memory. {MORE_WORKER_MEMORY}")
    if raised.startswith("ModuleNotFoundError"):
        return CmspopError(f"Spark failed: the executors lack a library ({raised}). For YARN's archive, {REBUILD}")
    return _unexplained(raised)


def _unexplained(cause: str) -> CmspopError:
    return CmspopError(f"Spark failed: {cause[:500]} (`--verbose` shows its log)")
