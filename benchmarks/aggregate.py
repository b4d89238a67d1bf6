"""Time `cmspop aggregate` and the DAG's Spark tasks against plain Spark and DuckDB. Every answer is checked.

    python -m benchmarks.aggregate WORKDIR [--scale 1] [--seed 1] [--rounds 1] [--more range,present,scattered,skewed]

Scale 1 needs 8 GB of disk and scale 4 needs 30 GB. Each figure is the median of the rounds.
"""

import os
import shutil
import sys
from datetime import timedelta

import duckdb

from benchmarks.spark_runs import PEER, check_rows, dag_tasks, generate, hdfs_settings, plain_spark, print_costs
from benchmarks.timing import command_line, median_cost, timed
from benchmarks.workloads.make_present import DAY as PRESENT_DAY
from cmspop.demo.archive_writer import ArchiveWriter
from tests.support.archives import DAY, output, settings_file
from tests.support.commands import BIN

OURS = "aggregate"


def aggregate(root, days=(DAY,), settings=None):
    shutil.rmtree(root / "cms", ignore_errors=True)
    config = settings_file(root, **(settings or {"root": root}))
    cost = timed(BIN / "cmspop", "aggregate", "--config", config, "--date", f"{days[0]}-{days[-1]}")
    for day in days:
        check_rows(root / "expected.csv", output(root, day), but=["timestamp"] * (day != days[0]))
    return cost


def spark_peer(root):
    cost = plain_spark("aggregate_spark", root, root / "spark")
    check_rows(root / "expected.csv", root / "spark")
    return cost


def duckdb_peer(root):
    cost = timed(sys.executable, "-m", "benchmarks.peers.aggregate_duckdb", root, root / "duckdb")
    check_rows(root / "expected.csv", root / "duckdb")
    return cost


def replica_summary(root):
    shutil.rmtree(root / "cms", ignore_errors=True)
    cost = timed(BIN / "cmspop", "phedex", "--root", root, "--date", DAY)
    on_disk = (
        "SELECT sum(column21) FROM read_csv(?, header=false) WHERE NOT regexp_matches(column13, 'MSS|Buffer|Export')"
    )
    expected = duckdb.execute(on_disk, [f"{root}/project/awg/cms/phedex/*/*/time={DAY}*/part-*"]).fetchone()
    written = [f"{root}/cms/phedex/*/*/*/part-*"]
    assert duckdb.execute("SELECT sum(column3) FROM read_csv(?, header=false)", written).fetchone() == expected
    return cost


def through_the_dag(root):
    shutil.rmtree(root / "cms", ignore_errors=True)
    cost = dag_tasks(root, "cms_popularity", DAY, {"root": root, "credentials": f"file://{root}/cms/monit.jsonl"})
    check_rows(root / "expected.csv", output(root))
    return cost


def week(root):
    """Seven days that share the DBS dump, each with streams and a snapshot of its own."""
    days, writer = [DAY + timedelta(n) for n in range(7)], ArchiveWriter(root)

    def folders(day):
        yield writer.sqoop_folder(f"phedex/block-replicas-snapshots/csv/time={day}_03h00m00s")
        yield from (writer.monit_folder(path, day) for path in ("xrootd/enr/gled", "eos/logs/reports/cms"))
        yield from (writer.avro_folder(name, day) for name in ("cmssw-popularity", "jm-data-popularity"))

    for day in days[1:]:
        for source, copy in zip(folders(DAY), folders(day), strict=True):
            shutil.copytree(source, copy, copy_function=os.link)
    return aggregate(root, days)


def present(root, *options):
    generate("make_present", root, *options)
    return aggregate(root, [PRESENT_DAY])


def skewed(root, *options):
    """FILES is a single file, and one file takes half of all accesses."""
    generate("make_archive", root, "--untidy", "--hot", *options)
    first, *others = sorted(root.glob("project/awg/cms/CMS_DBS3_PROD_GLOBAL/current/FILES/part-*"))
    with first.open("ab") as whole:
        for part in others:
            with part.open("rb") as rows:
                shutil.copyfileobj(rows, whole)
            part.unlink()
    os.sync()
    return aggregate(root)


def main(work, scale, seed, rounds, more):
    root, size = work / "2017", ["--scale", scale, "--seed", seed]
    generate("make_archive", root, "--untidy", *size)
    runs = [
        (PEER, spark_peer, None, None),
        ("DuckDB, with no checks", duckdb_peer, PEER, None),
        (OURS, aggregate, PEER, 0.5),
        ("aggregate through hdfs://", lambda root: aggregate(root, settings=hdfs_settings(root)), PEER, 0.7),
        ("phedex", replica_summary, None, None),
        ("the DAG's Spark tasks", through_the_dag, PEER, 0.75 if scale >= 4 else None),
    ]
    costs = zip(*([run(root) for _, run, _, _ in runs] for _ in range(rounds)), strict=True)
    rows = [(name, median_cost(own), base, target) for (name, _, base, target), own in zip(runs, costs, strict=True)]
    variants = {
        "range": ("7 days", lambda: week(root), 4),
        "present": ("today's archive", lambda: present(root, *size), None),
        "scattered": ("today's, replicas shuffled", lambda: present(root, *size, "--scattered"), None),
        "skewed": ("one FILES file, one hot file", lambda: skewed(root, *size), None),
    }
    for key, (name, run, target) in variants.items():
        if key in more.split(","):
            if key != "range":
                shutil.rmtree(root)
            rows.append((name, run(), OURS, target))
    print_costs(rows)


if __name__ == "__main__":
    with command_line(__doc__, scale=1.0, seed=1, rounds=1, more="range,present") as (folder, options):
        main(folder, **options)
