"""Time a day in CERN's proportions through `cms_popularity` and `cms_phedex`, against plain Spark. Answers are checked.

    python -m benchmarks.cern_day WORKDIR [--size 0.25] [--seed 1] [--peer 1] [--cluster 0]

Size 1 needs 50 GB of disk. `--cluster 1` runs both sides on the HDFS and YARN that `make test-services` installs.
"""

import os
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import polars as pl

from benchmarks.cern_places import OnCluster, OnLocalDisk
from benchmarks.spark_runs import PEER, check_replicas, check_rows, dag_tasks, generate, print_costs
from benchmarks.timing import Cost, command_line, python_peaks
from benchmarks.workloads.make_present import DAY
from cmspop.phedex.layout import HOLDINGS
from cmspop.spark.chunks import Piece, read_chunks
from cmspop.storage import LOCAL
from tests.servers import hadoop, hadoop_yarn
from tests.servers.kerberos import kerberos

TABLE, REPLICAS = f"cms/cms-popularity/agg/{DAY:%Y/%m/%d}", f"cms/phedex/{DAY:%Y/%m/%d}"


def decompress(path):
    size = path.stat().st_size
    return sum(len(chunk.content) for chunk in read_chunks(LOCAL, Piece(str(path), size, 0, size)))


def decompress_everything(root):
    files, started = list(root.glob("project/**/part-*")), time.perf_counter()
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        plain = sum(pool.map(decompress, files))
    print(f"{sum(file.stat().st_size for file in files) / 1e9:.1f} GB of input, {plain / 1e9:.1f} GB decompressed")
    return Cost(time.perf_counter() - started, 0, 0)


def together(*costs):
    return Cost(sum(cost.seconds for cost in costs), 0, max(cost.peak_mb for cost in costs))


def plain_spark(root, place):
    costs = [place.plain_spark("cern_day_spark", job) for job in ("popularity", "phedex")]
    check_rows(root / "expected.csv", place.fetch("spark/popularity"))
    check_replicas(root, place.fetch("spark/phedex"))
    return together(*costs)


def our_dags(root, place):
    def popularity():
        cost = dag_tasks(root, "cms_popularity", DAY, place.settings, place.environment)
        check_rows(root / "expected.csv", place.fetch(TABLE))
        return cost

    first = popularity()
    replicas = dag_tasks(root, "cms_phedex", DAY, place.settings, place.environment)
    check_replicas(root, folder := place.fetch(REPLICAS))
    assert pl.read_parquet(folder / HOLDINGS)["rules"].list.len().min() == 1, "a lock was not explained"
    place.remove(TABLE.rsplit("/", 3)[0] + f"/{DAY.year}")  # So that the day is counted and sent in full again.
    return first, replicas, popularity()


@contextmanager
def place_of(root, cluster):
    if not cluster:
        yield OnLocalDisk(root)
        return
    with kerberos() as realm, hadoop.hdfs(realm) as hdfs, hadoop_yarn.yarn(hdfs):
        yield OnCluster(root, hdfs)


def main(root, size, seed, peer, cluster):
    generate("make_cern", root, "--size", size, "--seed", seed)
    rows = [("decompressing the input once", decompress_everything(root), None, None)]
    with place_of(root, cluster) as place:
        if peer:
            rows.append((PEER, plain_spark(root, place), None, None))
            shutil.rmtree(root / "spark", ignore_errors=True)
            os.sync()
        with python_peaks() as peaks:
            first, replicas, rerun = our_dags(root, place)
    both = together(first, replicas)
    rows += [
        ("cms_popularity", first, None, None),
        ("cms_phedex, after it", replicas, None, None),
        *([("both", both, PEER, 0.25)] if peer else []),
        ("both, beside decompressing", both, rows[0][0], 4),
        ("cms_popularity, rerun", rerun, "cms_popularity", 0.25),
    ]
    print_costs(rows)
    print(f"The largest Python worker took {peaks['worker']:.0f} MB, and the largest driver {peaks['driver']:.0f} MB")


if __name__ == "__main__":
    with command_line(__doc__, size=0.25, seed=1, peer=1, cluster=0) as (folder, options):
        main(folder, **options)
