"""The archive of `make executor-archive`, which gives YARN's containers their Java, Python, Spark and libraries."""

import sys
import tarfile
from importlib.metadata import version

from cmspop.errors import CmspopError, describe_error
from cmspop.settings import Settings
from cmspop.storage import is_local, local_path

REBUILD = "build it with `make executor-archive` for this environment, and put it where `executor_archive` says"
_UNPACKED = "./__spark_libs__"  # Where Spark unpacks `spark.yarn.archive`, in a container's working folder.


def archive_properties(settings: Settings, archive: str) -> dict[str, str]:
    """Refuses an archive that does not suit this driver."""
    path = settings.locate(archive)
    _compare_versions(path, _packed_versions(settings, path))
    return {
        "spark.yarn.archive": local_path(path).as_uri() if is_local(path) else path,
        "spark.yarn.appMasterEnv.JAVA_HOME": f"{_UNPACKED}/lib/jvm",
        "spark.executorEnv.JAVA_HOME": f"{_UNPACKED}/lib/jvm",
        "spark.executorEnv.PYTHONNOUSERSITE": "1",
        "spark.pyspark.python": f"{_UNPACKED}/bin/python",
    }


def _packed_versions(settings: Settings, path: str) -> dict[str, str]:
    try:
        with settings.storage.open_file(path) as file, tarfile.open(fileobj=file, mode="r|gz") as packed:
            first = packed.next()
            if not first or first.name != "versions.txt" or not (listing := packed.extractfile(first)):
                raise tarfile.ReadError("it does not start with versions.txt")
            return dict(line.split("==") for line in listing.read().decode().splitlines() if "==" in line)
    except FileNotFoundError as error:
        raise CmspopError(f"the executors' archive {describe_error(error)}: {REBUILD}") from None
    except tarfile.TarError as error:
        raise CmspopError(f"{path} is not an executors' archive ({error}): {REBUILD}") from None


def _compare_versions(path: str, packed: dict[str, str]) -> None:
    """Only these three pass code and objects between the driver and its executors."""
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    for name, ours in {"python": python, "pyspark": version("pyspark"), "polars": version("polars")}.items():
        if packed.get(name) != ours:
            raise CmspopError(f"the archive {path} has {name} {packed.get(name)}, and the driver {ours}: {REBUILD}")
