"""What an operator is told when Spark itself fails. Exit code 1 is one that Airflow retries."""

import os
import signal
import subprocess
import sys

import pytest

from cmspop.errors import CmspopError
from cmspop.spark.failures import spark_errors

KILLED_JVM = """
import os
from cmspop.errors import CmspopError
from cmspop.settings import Settings
from cmspop.spark.session import spark_session

try:
    with spark_session(Settings(root="/", master="local[1]"), "test") as spark:
        jvm = spark.context._jvm.java.lang.ProcessHandle.current().pid()
        spark.context.parallelize([0]).foreach(lambda _: os.kill(jvm, 9))
except CmspopError as error:
    print(error)
with spark_session(Settings(root="/", master="local[1]"), "again") as spark:
    print(spark.context.parallelize([1, 2]).sum())
"""


def failure(action):
    with pytest.raises(CmspopError) as raised, spark_errors():
        action()
    assert raised.value.exit_code == 1
    return str(raised.value)


@pytest.mark.parametrize("task", [lambda _: os.kill(os.getpid(), signal.SIGKILL), lambda _: bytes(1 << 60)])
def test_a_worker_without_memory_names_the_setting(spark, task):
    said = failure(lambda: spark.context.parallelize([0], 1).foreach(task))
    assert "of memory. On a cluster, raise `spark.executor.memoryOverhead`" in said
    assert spark.context.parallelize([1, 2]).sum() == 3


def test_a_full_java_heap_names_the_setting(spark):
    said = failure(lambda: spark.context._jvm.java.util.ArrayList(2**31 - 10))
    assert "Java ran out of memory. Raise `spark.driver.memory`" in said


def test_another_failure_is_given_in_one_line(spark):
    said = failure(lambda: spark.context.parallelize([0], 1).foreach(lambda zero: 1 // zero))
    assert said == "Spark failed: ZeroDivisionError: integer division or modulo by zero (`--verbose` shows its log)"


def test_a_killed_jvm_is_said_to_be_and_the_next_session_starts_a_new_one():
    done = subprocess.run([sys.executable, "-c", KILLED_JVM], capture_output=True, text=True)
    assert done.stdout.startswith("Spark's JVM was killed, most likely for lack of memory"), done.stderr
    assert done.stdout.endswith("\n3\n"), done.stderr
