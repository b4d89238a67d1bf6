"""Starting the JVM of a command's Spark driver.

PySpark's own way takes its environment from this process, and leaves the JVM running if it is interrupted.
"""

import os
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from py4j.clientserver import ClientServer, JavaParameters, PythonParameters
from py4j.java_gateway import java_import
from pyspark.serializers import UTF8Deserializer, read_int

from cmspop.errors import CmspopError
from cmspop.spark.launch import Launch

_JAVA_IMPORTS = ("org.apache.spark.SparkConf", "org.apache.spark.api.java.*", "org.apache.spark.api.python.*")
_SECONDS_TO_END = 10


@contextmanager
def running_jvm(launch: Launch, master: str, name: str, verbose: bool) -> Iterator[ClientServer]:
    """The JVM ends when its standard input is closed, so it does not outlive even a process that is killed."""
    # In no folder of ours: a JVM that cannot write this file never ends.
    address_file = Path(tempfile.gettempdir(), f"cmspop-spark-{uuid.uuid4().hex}")
    environment = launch.environment | {"SPARK_CONNECT_MODE": "0", "_PYSPARK_DRIVER_CONN_INFO_PATH": str(address_file)}
    properties = [f"--conf={key}={value}" for key, value in launch.properties.items()]
    command = [str(launch.spark_submit), "--master", master, "--name", name, *properties, "pyspark-shell"]
    with ExitStack() as stack:
        stack.callback(address_file.unlink, missing_ok=True)
        log = stack.enter_context(tempfile.TemporaryFile("w+"))
        output = None if verbose else log
        # In a session of its own it misses Ctrl-C, and is still there when the driver cancels its jobs.
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
        )
        try:
            while not address_file.exists():
                if process.poll() is not None:
                    raise CmspopError(f"Spark did not start on {master}: {_first_words(log)}")
                time.sleep(0.05)
            assert process.stdin
            with closing(process.stdin), _connected(address_file) as gateway:
                yield gateway
        except BaseException:
            _end(process)
            raise


@contextmanager
def _connected(address_file: Path) -> Iterator[ClientServer]:
    with address_file.open("rb") as address:
        port, secret = read_int(address), UTF8Deserializer().loads(address)  # type: ignore[no-untyped-call]
    address_file.unlink()
    gateway = ClientServer(
        JavaParameters(port=port, auth_token=secret, auto_convert=True), PythonParameters(port=0, eager_load=False)
    )
    try:
        for name in _JAVA_IMPORTS:
            java_import(gateway.jvm, name)
        yield gateway
    finally:
        gateway.shutdown()


def _end(process: "subprocess.Popen[bytes]") -> None:
    """SIGTERM lets the JVM remove its temporary files."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(_SECONDS_TO_END)


def _first_words(log: IO[str]) -> str:
    log.seek(0)
    return " ".join([line.strip() for line in log if not line.startswith(("\t", "WARN"))][:3]) or "see its log above"
