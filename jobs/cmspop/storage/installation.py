"""Which Spark and which Java to run. A site's own, older ones may be on the same host."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from importlib.metadata import distribution, version
from importlib.util import find_spec
from pathlib import Path

from cmspop.errors import CmspopError

OLDEST_JAVA = 17


@dataclass(frozen=True)
class Java:
    home: Path
    version: int


def spark_version() -> str:
    return version("pyspark")


def spark_home() -> Path:
    """The Spark that was installed with cmspop. `SPARK_HOME` serves only if it holds the very same version."""
    named = os.environ.get("SPARK_HOME")
    if named and any(Path(named).glob(f"jars/spark-core_*-{spark_version()}.jar")):
        return Path(named)
    return Path(str(distribution("pyspark").locate_file("pyspark")))


def refuse_another_pyspark() -> None:
    """A site's setup script may put its own PySpark on `PYTHONPATH`, where it hides the installed one."""
    spec = find_spec("pyspark")
    imported = Path(spec.origin).parent if spec and spec.origin else None
    if imported != distribution("pyspark").locate_file("pyspark"):
        raise CmspopError(f"the PySpark in {imported} hides cmspop's PySpark {spark_version()}: take it off PYTHONPATH")


def find_java() -> Java:
    """The first that is new enough for Spark, of `JAVA_HOME` and those on `PATH`."""
    folders = os.get_exec_path()
    if home := os.environ.get("JAVA_HOME"):
        folders.insert(0, f"{home}/bin")
    too_old = {}
    for program in filter(None, (shutil.which("java", path=folder) for folder in folders)):
        if java := _ask_java(program):
            if java.version >= OLDEST_JAVA:
                return java
            too_old[java.home] = f"Java {java.version} in {java.home}"
    raise CmspopError(
        f"Spark {spark_version()} needs Java {OLDEST_JAVA} or later, and this host offers "
        f"{' and '.join(too_old.values()) or 'none'}: name a newer one in JAVA_HOME, or put it on PATH"
    )


def _ask_java(program: str) -> Java | None:
    """The program may be a wrapper script, so its path does not tell its home."""
    said = subprocess.run([program, "-XshowSettings:properties", "-version"], capture_output=True, text=True).stderr
    home = re.search(r"java\.home = (.+)", said)
    number = re.search(r"java\.specification\.version = (?:1\.)?(\d+)", said)
    return Java(Path(home[1]), int(number[1])) if home and number else None


def spark_conf_dir() -> Path:
    """The site's configuration holds for our Spark too: it names the queue and the ports that are open."""
    return Path(os.environ.get("SPARK_CONF_DIR") or Path(os.environ.get("SPARK_HOME") or spark_home(), "conf"))


def spark_defaults() -> dict[str, str]:
    """The properties in `spark-defaults.conf`."""
    file = spark_conf_dir() / "spark-defaults.conf"
    text = re.sub(r"\\\n\s*", "", file.read_text()) if file.exists() else ""
    return dict(re.findall(r"^[ \t]*(spark\.[^\s=]+)[ \t=]*(.*?)[ \t]*$", text, re.MULTILINE))
