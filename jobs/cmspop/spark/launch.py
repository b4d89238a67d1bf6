"""The properties and environment that a Spark application starts with, for commands and DAG tasks alike."""

import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cmspop.errors import CmspopError
from cmspop.settings import Settings
from cmspop.spark import class_archive
from cmspop.spark.executor_archive import archive_properties
from cmspop.storage import is_local
from cmspop.storage.installation import find_java, refuse_another_pyspark, spark_conf_dir, spark_defaults, spark_home

NO_CONFIGURATION = Path(__file__).with_name("no-configuration")  # It does not exist.
_EVERYWHERE = {
    "spark.ui.showConsoleProgress": "false",
    "spark.cleaner.periodicGC.interval": "1min",  # A long range must free each day's shuffle files as it goes.
    # Up to 200 buckets, each task would otherwise open a file and build a serializer for every bucket.
    "spark.shuffle.sort.bypassMergeThreshold": "1",
    # Spark gives each task one core.
    "spark.executorEnv.POLARS_MAX_THREADS": "1",
    "spark.executorEnv.OMP_NUM_THREADS": "1",
    # Tasks free and take chunks of the same size all the time. Handing each back to the system costs a tenth more.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(160 << 20),
    # Polars' allocator would still hand back blocks over 8 MB at once, because a worker is a fork.
    "spark.executorEnv._RJEM_MALLOC_CONF": "dirty_decay_ms:2500,oversize_threshold:0",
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
_WORKER_GIGABYTES = 2  # For each core of an executor. YARN counts Python's memory as the JVM's overhead.
_PROTECTION = {"spark.authenticate", "spark.network.crypto.enabled"}
_PORTS_TO_TRY = 32  # A driver whose fixed port is taken by another driver tries the next ones.

# Through these, a site's configuration would bring the code of its own Spark and Hadoop into ours.
_SITE_CODE_PROPERTIES = re.compile(
    r"spark\.(yarn\.(archive|jars|dist\.jars)|jars(\.packages)?|plugins|extraListeners|executorEnv\.PYTHON(PATH|HOME)"
    r"|(driver|executor|yarn\.am)\.extra(Class|Library)Path)"
)
_SITE_CODE_VARIABLES = ("SPARK_DIST_CLASSPATH", "PYSPARK_ARCHIVES_PATH")


@dataclass(frozen=True)
class Launch:
    spark_submit: Path
    properties: dict[str, str]
    environment: dict[str, str]  # The whole of it.


def is_embedded(master: str) -> bool:
    return bool(re.fullmatch(r"local(\[.*\])?", master))


def command_master(settings: Settings) -> str:
    """Where a command's Spark runs. A DAG's is named by its connection."""
    site_master = None if is_local(settings.root) else spark_defaults().get("spark.master")
    return settings.master or settings.spark_properties.get("spark.master") or site_master or "local[*]"


@contextmanager
def plan_launch(settings: Settings, master: str, verbose: bool) -> Iterator[Launch]:
    """The launch can be used until the block ends."""
    refuse_another_pyspark()
    defaults = {key: value for key, value in spark_defaults().items() if not _SITE_CODE_PROPERTIES.fullmatch(key)}
    properties, java = _properties(settings, master, defaults), find_java().home
    with _configuration_folder(defaults) as configuration, ExitStack() as stack:
        environment = {name: value for name, value in os.environ.items() if name not in _SITE_CODE_VARIABLES} | {
            "JAVA_HOME": str(java),
            "SPARK_HOME": str(spark_home()),
            "SPARK_CONF_DIR": str(configuration),
            "SPARK_SUBMIT_OPTS": _java_options(java, master, defaults | properties, verbose),
            "PYTHONSAFEPATH": "1",  # The application file lies in the package, whose modules must not shadow others.
        }
        if is_embedded(master):
            scratch = _private_scratch_folders(defaults | properties, stack)
            environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": ",".join(scratch)}
        yield Launch(spark_home() / "bin/spark-submit", properties, environment)


def _properties(settings: Settings, master: str, defaults: dict[str, str]) -> dict[str, str]:
    """Weakest first: our preferences, the site's `defaults`, what our jobs cannot do without, and `spark_conf`."""
    preferred = _EVERYWHERE | (_EMBEDDED if is_embedded(master) else {})
    needed = {
        "spark.pyspark.driver.python": sys.executable,
        "spark.pyspark.python": sys.executable,
        "spark.port.maxRetries": str(max(_PORTS_TO_TRY, int(defaults.get("spark.port.maxRetries", 0)))),
    }
    if not is_embedded(master):
        needed |= _cluster_properties(settings, master, defaults | settings.spark_properties)
    return {key: value for key, value in preferred.items() if key not in defaults} | needed | settings.spark_properties


def _cluster_properties(settings: Settings, master: str, configured: dict[str, str]) -> dict[str, str]:
    cores = configured.get("spark.executor.cores", "1")
    if not cores.isdecimal():
        raise CmspopError(f"`spark.executor.cores` must be a whole number, and is {cores!r}")
    properties = {"spark.executor.memoryOverhead": f"{_WORKER_GIGABYTES * int(cores)}g"}
    if python := configured.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON"):
        properties["spark.pyspark.python"] = python
    if settings.keytab and settings.principal:
        properties |= {"spark.kerberos.keytab": settings.keytab, "spark.kerberos.principal": settings.principal}
    if master == "yarn":
        properties["spark.yarn.populateHadoopClasspath"] = "false"
        # Tasks carry the key of the users' hashes. A shuffle service accepts only the site's own choice of these.
        if configured.get("spark.shuffle.service.enabled", "false").lower() != "true":
            properties |= dict.fromkeys(_PROTECTION.difference(configured), "true")
        if settings.executor_archive:
            properties |= archive_properties(settings, settings.executor_archive)
    return properties


@contextmanager
def _configuration_folder(defaults: dict[str, str]) -> Iterator[Path]:
    """The site's, with these `defaults`, and without `spark-env.sh`, which would choose the site's Java and jars."""
    if not any(spark_conf_dir().glob("*")):
        yield NO_CONFIGURATION  # The class archive serves only a class path that starts as it did.
        return
    with tempfile.TemporaryDirectory(prefix="cmspop-spark-") as name:
        folder = Path(name)
        (folder / "spark-defaults.conf").write_text("".join(f"{key}={value}\n" for key, value in defaults.items()))
        for file in spark_conf_dir().glob("*"):
            if file.name not in ("spark-defaults.conf", "spark-env.sh"):
                (folder / file.name).symlink_to(file.absolute())
        yield folder


def _private_scratch_folders(properties: dict[str, str], stack: ExitStack) -> Iterator[str]:
    """Shuffle files say who read what, and Spark lets every account of the host read them."""
    configured = os.environ.get("SPARK_LOCAL_DIRS") or properties.get("spark.local.dir") or tempfile.gettempdir()
    for parent in configured.split(","):
        Path(parent).mkdir(parents=True, exist_ok=True)
        # The JVM may still be removing its own files.
        yield stack.enter_context(tempfile.TemporaryDirectory(prefix="cmspop-", dir=parent, ignore_cleanup_errors=True))


def _java_options(java: Path, master: str, properties: dict[str, str], verbose: bool) -> str:
    """Unlike `spark.driver.extraJavaOptions`, SPARK_SUBMIT_OPTS adds to what the site has set."""
    site_options = os.environ.get("SPARK_SUBMIT_OPTS", "")
    chooses_collector = re.search(r"Use\w+GC", site_options + properties.get("spark.driver.extraJavaOptions", ""))
    options = list(_EMBEDDED_JVM) if is_embedded(master) and not chooses_collector else []
    if not verbose:
        options.append(f"-Dlog4j2.configurationFile={Path(__file__).with_name('quiet.properties').as_uri()}")
    return f"{shlex.join(options + class_archive.java_options(java))} {site_options}"
