"""A class-data archive, which saves every Spark start several seconds of loading Java classes."""

import logging
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import xxhash
from filelock import FileLock

from cmspop import progress
from cmspop.spark_installation import spark_conf_dir, spark_home

log = logging.getLogger(__name__)
_BUILDING = "CMSPOP_BUILDING_CLASS_ARCHIVE"


def class_archive() -> Path | None:
    """The archive for this Java and Spark, built on first use. It holds code, never data."""
    java = shutil.which("java", path=f"{os.environ['JAVA_HOME']}/bin" if os.environ.get("JAVA_HOME") else None)
    jars, conf = spark_home() / "jars", spark_conf_dir()
    # Java uses no archive behind a folder with files in it, and Spark puts its configuration first on the class path.
    if not java or not jars.is_dir() or conf.exists() or _BUILDING in os.environ:
        return None
    identity = [(str(path.resolve()), path.stat().st_mtime_ns) for path in (Path(java), jars)]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cmspop"
    archive = cache / f"spark-{xxhash.xxh3_64_hexdigest(repr(identity).encode())}.jsa"
    try:
        if not archive.exists():
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(cache / "lock"):
                if not archive.exists():
                    _build(java, f"{conf}/{os.pathsep}{jars}/*", archive)
        return archive if archive.stat().st_size else None
    except OSError as error:
        log.info("Spark starts without a class archive: %s", error)
        return None


def _build(java: str, classpath: str, archive: Path) -> None:
    with (
        progress.step("Preparing Spark, once for this installation"),
        tempfile.TemporaryDirectory(dir=archive.parent) as scratch,
    ):
        classes, draft = Path(scratch, "classes"), Path(scratch, "archive")
        listing = {_BUILDING: "1", "SPARK_SUBMIT_OPTS": shlex.quote(f"-XX:DumpLoadedClassList={classes}")}
        warm_up = [sys.executable, "-m", "cmspop.spark.warm_up", scratch]
        dump = [java, "-Xshare:dump", f"-XX:SharedClassListFile={classes}", f"-XX:SharedArchiveFile={draft}"]
        try:
            for command in (warm_up, [*dump, "-cp", classpath]):
                subprocess.run(command, env=os.environ | listing, capture_output=True, check=True, timeout=900)
        except subprocess.SubprocessError as error:
            log.info("Spark will start without a class archive: %s", error)
            draft.write_bytes(b"")  # Empty, so that every later run does not try again.
        draft.replace(archive)


if __name__ == "__main__":
    class_archive()
