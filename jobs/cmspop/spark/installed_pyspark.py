"""Importing PySpark from its installed, compiled copy."""

import sys
from pathlib import Path


def prefer_installed_pyspark() -> None:
    """Spark puts zipped sources first on the path, and Python compiles those anew in every process."""
    for entry in map(Path, list(sys.path)):
        if entry.name == "pyspark.zip" and (entry.parents[2] / "__init__.py").exists():
            sys.path[:] = [other for other in sys.path if not Path(other).is_relative_to(entry.parents[2])]
