"""Java's archive of Spark's classes, already parsed and checked. It halves the time that a driver takes to start.

Like Python's compiled files it belongs to the installation, and everything works without it.
"""

import sys
from pathlib import Path

import xxhash

from cmspop.storage.installation import spark_home

FOLDER = Path(sys.prefix, "share/cmspop")


def archive_for(java_home: Path) -> Path:
    return FOLDER / f"spark-{xxhash.xxh3_64_hexdigest(bytes(java_home) + bytes(spark_home()))}.jsa"


def java_options(java_home: Path) -> list[str]:
    """Java passes over an archive that an upgrade has outdated, and would say so on standard output."""
    archive = archive_for(java_home)
    return [f"-XX:SharedArchiveFile={archive}", "-Xlog:cds*=off"] if archive.exists() else []
