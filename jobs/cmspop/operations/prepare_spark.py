"""Making the archive of `cmspop.spark.class_archive`, from the classes that a small job loads."""

import os
import subprocess
from pathlib import Path

from cmspop.errors import CmspopError
from cmspop.settings import Settings
from cmspop.spark import class_archive
from cmspop.spark.launch import NO_CONFIGURATION, plan_launch
from cmspop.storage import LOCAL
from cmspop.storage.installation import find_java


def prepare_spark() -> Path:
    archive = class_archive.archive_for(find_java().home)
    for outdated in class_archive.FOLDER.glob("spark-*.jsa"):
        outdated.unlink()
    class_archive.FOLDER.mkdir(parents=True, exist_ok=True)
    draft = archive.with_suffix(f".{os.getpid()}.tmp")
    with plan_launch(Settings(), "local[*]", verbose=False) as launch, LOCAL.removing_on_failure(str(draft)):
        # Java archives nothing if a folder with files comes before the jars on its class path.
        environment = launch.environment | {"SPARK_CONF_DIR": str(NO_CONFIGURATION)}
        environment["SPARK_SUBMIT_OPTS"] += f' "-XX:ArchiveClassesAtExit={draft}"'
        properties = [f"--conf={key}={value}" for key, value in launch.properties.items()]
        command = [str(launch.spark_submit), "--master=local[*]", *properties, __file__]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode or not draft.exists():
            raise CmspopError(f"Java made no archive of Spark's classes: {(done.stdout + done.stderr).strip()[-300:]}")
    return draft.replace(archive)


def _small_job() -> None:
    from cmspop.spark.session import spark_session

    with spark_session(Settings(parsed_dumps_kept=0), "prepare") as spark:
        shuffled = spark.context.parallelize(spark.context.broadcast([(0, 0), (1, 1)]).value, 2).partitionBy(2, int)
        shuffled.union(shuffled).values().collect()


if __name__ == "__main__":
    _small_job()
