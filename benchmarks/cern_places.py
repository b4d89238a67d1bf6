"""Where `benchmarks.cern_day` runs: with embedded Spark on local disk, or on the tests' HDFS and YARN."""

import os
import shutil
import uuid

import msgspec

from benchmarks.spark_runs import peer_script, plain_spark
from benchmarks.timing import timed
from cmspop.settings import Settings
from cmspop.spark.executor_archive import archive_properties
from tests.cluster import recipe
from tests.support.commands import BIN


class OnLocalDisk:
    def __init__(self, root):
        self.root, self.environment = root, {}
        self.settings = {"root": root, "credentials": f"file://{root}/monit.jsonl"}

    def plain_spark(self, peer, job):
        return plain_spark(peer, self.root, self.root / "spark" / job, job)

    def fetch(self, path):
        return self.root / path

    def remove(self, path):
        shutil.rmtree(self.root / path)


class OnCluster:
    """Either side has one executor with two cores."""

    def __init__(self, root, hdfs):
        self.local, self.hdfs, self.root = root, hdfs, hdfs.new_folder()
        hdfs.put(root / "project", f"{self.root}/project", account="cmspop")
        shutil.rmtree(root / "project")
        documented = recipe.yarn_settings(hdfs)
        self.settings = {key: documented[key] for key in ("executor_archive", "keytab", "principal", "spark_conf")}
        self.settings |= {"root": self.root, "credentials": f"file://{root}/monit.jsonl"}
        self.settings["spark_conf"]["spark.executor.cores"] = 2
        connection = {"AIRFLOW_CONN_SPARK_DEFAULT": '{"conn_type": "spark", "host": "yarn"}'}
        self.environment = hdfs.environment | recipe.LOOPBACK | connection

    def plain_spark(self, peer, job):
        """With the default compiler and collector of the JVM, which the tests turn down."""
        os.environ |= self.environment
        settings = msgspec.convert(self.settings, Settings)
        properties = settings.spark_properties | archive_properties(settings, settings.executor_archive)
        options = [f"--conf={key}={value}" for key, value in properties.items() if "extraJavaOptions" not in key]
        memory = ["--driver-memory=3g", "--executor-memory=8g", f"--conf=spark.pyspark.driver.python={BIN}/python"]
        arguments = [peer_script(peer), self.root, f"{self.root}/spark/{job}", job]
        environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        return timed("spark-submit", "--master=yarn", *memory, *options, *arguments, env=environment)

    def fetch(self, path):
        return self.hdfs.get(f"{self.root}/{path}", self.local / uuid.uuid4().hex)

    def remove(self, path):
        self.hdfs.dfs("-rm", "-r", f"{self.root}/{path}")
