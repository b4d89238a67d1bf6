"""The JVM that is embedded in this process for Hadoop's client. It starts when a Hadoop path is first used."""

import atexit
import os
import threading
from functools import cache
from typing import Any

import jpype
import jpype.config

from cmspop.storage.installation import find_java, spark_conf_dir, spark_home

_OPTIONS = (
    "-Xrs",  # Signals belong to the Python process.
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Dorg.apache.logging.log4j.level=OFF",  # Failures arrive as exceptions.
)
_starting = threading.Lock()


@cache
def hadoop_class(name: str) -> Any:
    """A class below `org.apache.hadoop`."""
    with _starting:
        if not jpype.isJVMStarted():
            _start()
    return jpype.JClass(f"org.apache.hadoop.{name}")


def _start() -> None:
    library = next(find_java().home.glob("lib/server/libjvm.*"))
    jpype.config.destroy_jvm = False  # Hadoop's threads would hold up the exit.
    jpype.startJVM(*_OPTIONS, jvmpath=str(library), classpath=_classpath(), convertStrings=True, interrupt=False)
    # This thread calls Python after each of Java's garbage collections, which aborts a Python that is exiting.
    atexit.register(jpype.JClass("org.jpype.ref.JPypeReferenceQueue").getInstance().stop)


def _classpath() -> list[str]:
    jars = spark_home() / "jars"
    configuration = [str(spark_conf_dir()), os.environ.get("HADOOP_CONF_DIR"), os.environ.get("YARN_CONF_DIR")]
    # Hadoop's jars come first so that the other 250 are seldom opened.
    ours = [*map(str, jars.glob("hadoop-client-*")), f"{jars}/*"]
    # In a YARN container it names Spark's jars. Elsewhere it may name a site's older ones, so it comes last.
    inherited = os.environ.get("CLASSPATH", "").split(os.pathsep)
    return [part for part in (*configuration, *ours, *inherited) if part]
