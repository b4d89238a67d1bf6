"""Where Spark is installed, and what its administrator has configured."""

import os
import re
from importlib.metadata import distribution
from pathlib import Path


def spark_home() -> Path:
    return Path(os.environ.get("SPARK_HOME") or str(distribution("pyspark").locate_file("pyspark")))


def spark_conf_dir() -> Path:
    return Path(os.environ.get("SPARK_CONF_DIR") or spark_home() / "conf")


def spark_defaults() -> dict[str, str]:
    """The properties in `spark-defaults.conf`."""
    file = spark_conf_dir() / "spark-defaults.conf"
    text = re.sub(r"\\\n\s*", "", file.read_text()) if file.exists() else ""
    return dict(re.findall(r"^[ \t]*(spark\.[^\s=]+)[ \t=]*(.*?)[ \t]*$", text, re.MULTILINE))
