"""Generating workloads, and running the plain Spark peers."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl

from benchmarks.timing import timed
from cmspop.commands.common import print_table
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


def plain_spark(peer, root, output):
    script = Path(__file__).parent / "peers" / f"{peer}.py"
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "SPARK_LOCAL_IP": "127.0.0.1"}
    return timed("spark-submit", "--master", "local[*]", "--driver-memory", "8g", script, root, output, env=environment)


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
