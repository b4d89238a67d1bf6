"""The JVM that is embedded in this process for Hadoop's client. It starts when a Hadoop path is first used."""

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
    jpype.startJVM(*_OPTIONS, jvmpath=str(library), classpath=_classpath(), convertStrings=True, interrupt=False)
    # JPype stops the JVM at exit, and must: a JVM that runs on can abort the exiting process. Stopping waits for
    # every thread that is not a daemon, as this one would be even after it has ended.
    jpype.java.lang.Thread.detach()
    jpype.java.lang.Thread.attachAsDaemon()
    # A forked child has none of the JVM's threads, and would wait for them for ever.
    os.register_at_fork(after_in_child=lambda: setattr(jpype.config, "onexit", False))


def _classpath() -> list[str]:
    jars = spark_home() / "jars"
    configuration = [str(spark_conf_dir()), os.environ.get("HADOOP_CONF_DIR"), os.environ.get("YARN_CONF_DIR")]
    # Hadoop's jars come first so that the other 250 are seldom opened.
    ours = [*map(str, jars.glob("hadoop-client-*")), f"{jars}/*"]
    # In a YARN container it names Spark's jars. Elsewhere it may name a site's older ones, so it comes last.
    inherited = os.environ.get("CLASSPATH", "").split(os.pathsep)
    return [part for part in (*configuration, *ours, *inherited) if part]
