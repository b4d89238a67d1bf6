"""Starting Spark beside a site's own, and ending it."""

import io
import json
import os
import signal
import subprocess
import sys
import tarfile
import uuid
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest

from cmspop.errors import CmspopError
from cmspop.settings import Settings
from cmspop.spark.launch import plan_launch
from tests.deployment.old_site import old_site
from tests.servers.process import free_port, wait_until
from tests.support.airflow import run_dag
from tests.support.archives import DAY, small_archive
from tests.support.commands import BIN, refusal

DRIVER = """
import json, os, sys
from cmspop.settings import Settings
from cmspop.spark.session import spark_session

before = dict(os.environ)
with spark_session(Settings(root="/", master="local[1]"), "test") as spark:
    java = spark.context._jvm.java.lang.System
    print(json.dumps({
        "port": spark.context.getConf().get("spark.driver.port"),
        "spark": spark.context.version,
        "class path": java.getProperty("java.class.path"),
        "python": spark.context.parallelize([0]).map(lambda _: sys.executable).first(),
        "changed": sorted(name for name in os.environ if os.environ[name] != before.get(name)),
    }), flush=True)
    sys.stdin.read()
"""


def test_four_drivers_share_a_host_with_the_sites_spark_java_and_fixed_ports(tmp_path):
    port = free_port()
    fixed = f"spark.driver.port {port}\nspark.driver.blockManager.port {port + 1}\nspark.port.maxRetries 0"
    options = {"env": os.environ | old_site(tmp_path, fixed), "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as stack:
        drivers = [stack.enter_context(subprocess.Popen([sys.executable, "-c", DRIVER], **options)) for _ in range(4)]
        reports = [json.loads(driver.stdout.readline()) for driver in drivers]
    assert [driver.returncode for driver in drivers] == [0] * 4
    ports = {int(report["port"]) for report in reports}
    assert (len(ports), min(ports)) == (4, port)
    for report in reports:
        assert (report["spark"], report["python"]) == (version("pyspark"), sys.executable)
        assert str(tmp_path / "spark-3.5") not in report["class path"]
        # PySpark sets these two itself, unless they were inherited from this process's own Spark.
        assert set(report["changed"]) <= {"SPARK_AUTH_SOCKET_TIMEOUT", "SPARK_BUFFER_SIZE"}


def test_a_dag_task_runs_our_spark_beside_the_sites(tmp_path):
    small_archive(tmp_path / "data")
    run = run_dag(tmp_path, {"root": tmp_path / "data"}, "cms_phedex", DAY, environment=old_site(tmp_path))
    assert run.succeeded, run.log
    assert list(tmp_path.glob("data/cms/phedex/2017/02/01/part-*.csv"))


def test_a_host_with_only_java_11_is_told_so(tmp_path):
    small_archive(tmp_path)
    site = old_site(tmp_path) | {"PATH": str(BIN)}
    said = refusal("phedex", "--root", tmp_path, "--date", DAY, env=site)
    assert f"needs Java 17 or later, and this host offers Java 11 in {tmp_path}/java-11: name a newer one" in said


def test_the_sites_pyspark_on_pythonpath_is_named(tmp_path, monkeypatch):
    (tmp_path / "pyspark").mkdir()
    (tmp_path / "pyspark/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "pyspark", raising=False)
    with pytest.raises(CmspopError, match=f"the PySpark in {tmp_path}/pyspark hides .* take it off PYTHONPATH"):
        yarn_properties()


@pytest.mark.parametrize("main_class", ["org.apache.spark.launcher.Main", "org.apache.spark.deploy.SparkSubmit"])
def test_ctrl_c_while_spark_starts_leaves_no_jvm(tmp_path, main_class):
    small_archive(tmp_path)
    mark = uuid.uuid4().hex

    def family():
        everyone = psutil.process_iter(["environ", "cmdline"])
        return [process for process in everyone if (process.info["environ"] or {}).get("TEST_MARK") == mark]

    def java_is_starting():
        return any(main_class in line and "-cp" in line for line in (p.info["cmdline"] or [] for p in family()))

    command = [BIN / "cmspop", "phedex", "--root", tmp_path, "--date", str(DAY)]
    environment = os.environ | {"TEST_MARK": mark}
    job = subprocess.Popen(command, env=environment, start_new_session=True, stderr=subprocess.PIPE, text=True)
    try:
        wait_until(java_is_starting, "Java", pause=0.01)
        os.killpg(job.pid, signal.SIGINT)
        assert job.communicate(timeout=120)[1].strip() == "Aborted!"
        wait_until(lambda: not family(), "the JVM to end", seconds=10)
    finally:
        for process in family():
            with suppress(psutil.NoSuchProcess):
                process.kill()


def test_other_accounts_cannot_reach_the_shuffle_files(spark):
    scratch = Path(spark.context._jvm.java.lang.System.getenv("SPARK_LOCAL_DIRS"))
    spark.context.parallelize([(1, 1)]).partitionBy(1).collect()
    assert list(scratch.glob("blockmgr-*/*/shuffle_*.data"))
    assert scratch.stat().st_mode & 0o077 == 0


def yarn_properties(**settings):
    with plan_launch(Settings(root="/", **settings), "yarn", verbose=False) as launch:
        return launch.properties


def test_the_overhead_is_two_gigabytes_a_core_unless_the_settings_say_otherwise(tmp_path, monkeypatch):
    monkeypatch.setenv("SPARK_HOME", old_site(tmp_path, "spark.executor.cores 4")["SPARK_HOME"])
    overhead = "spark.executor.memoryOverhead"
    assert yarn_properties()[overhead] == "8g"
    assert yarn_properties(spark_conf={"spark.executor.cores": 3})[overhead] == "6g"
    assert yarn_properties(spark_conf={overhead: "1g"})[overhead] == "1g"


@pytest.mark.parametrize(
    ("member", "text", "message"),
    [
        ("versions.txt", "python==3.9", "has python 3.9, and the driver 3"),
        ("versions.txt", f"python==3.{sys.version_info.minor}\npyspark==3.5.1", "has pyspark 3.5.1, and the driver 4"),
        ("bin/python", "", "is not an executors' archive"),
        (None, None, "No such file"),
    ],
)
def test_an_archive_that_does_not_suit_the_driver_is_refused(tmp_path, member, text, message):
    archive = tmp_path / "executors.tar.gz"
    if member:
        with tarfile.open(archive, "w:gz") as packed:
            header = tarfile.TarInfo(member)
            header.size = len(text)
            packed.addfile(header, io.BytesIO(text.encode()))
    with pytest.raises(CmspopError, match=f"{message}.*make executor-archive"):
        yarn_properties(executor_archive=str(archive))


@pytest.mark.parametrize(("has_service", "expected"), [(False, "true"), (True, None)])
def test_on_yarn_the_traffic_is_encrypted_unless_a_shuffle_service_must_agree(tmp_path, has_service, expected):
    settings = Settings(root=str(tmp_path), spark_conf={"spark.shuffle.service.enabled": has_service})
    with plan_launch(settings, "yarn", verbose=False) as launch:
        chosen = {launch.properties.get(name) for name in ("spark.authenticate", "spark.network.crypto.enabled")}
    assert chosen == {expected}
