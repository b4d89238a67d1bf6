"""Generating workloads, and running the plain Spark peers."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl

from benchmarks.timing import Cost, timed
from cmspop.commands.common import print_table
from tests.support.airflow import local_airflow
from tests.support.commands import BIN

PEER = "plain Spark"


def hdfs_settings(folder):
    """Settings under which `hdfs://localhost:9/data` is `folder`, through Hadoop's own client."""
    mapping = {
        "spark.hadoop.fs.hdfs.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
        "spark.hadoop.fs.viewfs.mounttable.localhost.link./data": f"file://{folder}",
    }
    return {"root": "hdfs://localhost:9/data", "spark_conf": mapping}


def generate(workload, root, *options):
    subprocess.run([sys.executable, "-m", f"benchmarks.workloads.{workload}", root, *map(str, options)], check=True)
    os.sync()


def peer_script(peer):
    return Path(__file__).parent / "peers" / f"{peer}.py"


def plain_spark(peer, *arguments):
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
    return timed(
        "spark-submit", "--master=local[*]", "--driver-memory=8g", peer_script(peer), *arguments, env=environment
    )


def dag_tasks(folder, dag_id, day, settings, environment=None):
    """The spark-submit tasks of one run as Airflow timed them, one after another."""
    airflow = local_airflow(folder, settings)
    whole = timed(BIN / "airflow", "dags", "test", dag_id, day, env=airflow.environment | (environment or {}))
    with closing(sqlite3.connect(airflow.home / "airflow.db")) as database:
        tasks = dict(database.execute("SELECT task_id, duration FROM task_instance WHERE operator = 'SparkTask'"))
    shutil.rmtree(airflow.home)
    print(dag_id, ", ".join(f"{task} {seconds:.1f} s" for task, seconds in tasks.items()), flush=True)
    return Cost(sum(tasks.values()), 0, whole.peak_mb)


def check_replicas(root, folder):
    header = ["date", "site", "dataset", "size", "replica_date", "groupid"]
    check_rows(root / "expected_replicas.csv", folder, header=header)


def check_rows(expected_file, folder, but=(), header=None):
    """The folder's CSV parts hold the expected rows, in any order, in all columns `but` these.

    `header` names the columns of parts that have none.
    """
    expected = pl.read_csv(expected_file, infer_schema_length=None).drop(but)
    found = pl.read_csv(f"{folder}/part-*.csv", infer_schema=False, has_header=not header, new_columns=header)
    found = found.select(expected.columns).cast(expected.schema)
    assert found.sort(pl.all()).equals(expected.sort(pl.all())), f"{folder} differs from {expected_file}"


def print_costs(rows):
    """Each row is a name, its cost, the name of the row that it is compared with, and the target for that ratio."""
    costs = {name: cost for name, cost, *_ in rows}
    table = [
        (
            name,
            round(cost.seconds, 1),
            round(cost.peak_mb),
            base and round(cost.seconds / costs[base].seconds, 2),
            base,
            aim,
        )
        for name, cost, base, aim in rows
    ]
    print_table(["run", "seconds", "peak MB", "ratio", "to", "target"], table)
