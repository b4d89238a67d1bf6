"""The properties and environment that a Spark application starts with, for commands and DAG tasks alike."""

import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from cmspop.settings import Settings
from cmspop.spark.installation import spark_defaults, spark_home

_EVERYWHERE = {
    "spark.ui.showConsoleProgress": "false",
    "spark.cleaner.periodicGC.interval": "1min",  # A long range must free each day's shuffle files as it goes.
    "spark.pyspark.driver.python": sys.executable,
    # Spark gives each task one core.
    "spark.executorEnv.POLARS_MAX_THREADS": "1",
    "spark.executorEnv.OMP_NUM_THREADS": "1",
    # Tasks free and take chunks of the same size all the time. Handing each back to the system costs a tenth more.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "spark.executorEnv._RJEM_MALLOC_CONF": "dirty_decay_ms:10000",
}
# For a driver that is its own executor: nothing crosses a network, and a job is over in seconds.
_EMBEDDED = {
    "spark.driver.memory": "2g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.shuffle.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.shuffle.file.buffer": "256k",
    "spark.buffer.size": str(1 << 20),
    "spark.python.daemon.module": "cmspop.spark.worker_daemon",
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.python.unix.domain.socket.dir": "/tmp",  # A socket's path is limited to about 100 characters.
}
# Its JVM only copies bytes, so the optimising compiler would cost more time than it saves.
_EMBEDDED_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


@dataclass(frozen=True)
class Launch:
    properties: dict[str, str]
    environment: dict[str, str]


def is_embedded(master: str) -> bool:
    return bool(re.fullmatch(r"local(\[.*\])?", master))


def plan_launch(settings: Settings, master: str, verbose: bool) -> Launch:
    """Our choices give way to `spark-defaults.conf`, and that to the setting `spark_conf`."""
    embedded = is_embedded(master)
    defaults = spark_defaults()
    ours = _EVERYWHERE | (_EMBEDDED if embedded else {})
    properties = {key: value for key, value in ours.items() if key not in defaults} | settings.spark_properties
    if settings.keytab and settings.principal and not embedded:
        properties |= {"spark.kerberos.keytab": settings.keytab, "spark.kerberos.principal": settings.principal}
    effective = defaults | properties

    # Unlike `spark.driver.extraJavaOptions`, SPARK_SUBMIT_OPTS adds to what the site has set.
    site_options = os.environ.get("SPARK_SUBMIT_OPTS", "")
    chooses_collector = re.search(r"Use\w+GC", site_options + effective.get("spark.driver.extraJavaOptions", ""))
    java_options = list(_EMBEDDED_JVM) if embedded and not chooses_collector else []
    if not verbose:
        java_options.append(f"-Dlog4j2.configurationFile={Path(__file__).with_name('quiet.properties').as_uri()}")

    environment = {
        "SPARK_HOME": str(spark_home()),
        "SPARK_SUBMIT_OPTS": f"{shlex.join(java_options)} {site_options}",
        "PYSPARK_PYTHON": effective.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON", sys.executable),
        "PYTHONSAFEPATH": "1",  # The application file lies in the package, whose modules must not shadow others.
    }
    return Launch(properties, environment | ({"SPARK_LOCAL_IP": "127.0.0.1"} if embedded else {}))
