"""The memory of the largest Python process, on three small inputs that are hard on it. The target is 1,000 MB.

python -m benchmarks.memory WORKDIR
"""

import shutil

import duckdb
import polars as pl
from isal import igzip

from benchmarks.spark_runs import check_rows
from benchmarks.timing import command_line, python_peaks, timed
from benchmarks.workloads import make_archive
from benchmarks.workloads.make_present import DAY, write_day
from cmspop.commands.common import print_table
from tests.support.archives import output, read_summary
from tests.support.commands import BIN

READS = 8_000_000


def world(scale):
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    make_archive.define_catalogue(db, scale, seed=1)
    make_archive.define_accesses(db, scale, 0.001, untidy=False, hot=False)
    return db


def run(root, *command):
    with python_peaks() as peaks:
        cost = timed(BIN / "cmspop", *command, "--root", root, "--date", DAY)
    return round(cost.seconds, 1), round(peaks["worker"]), round(peaks["driver"])


def one_dataset_everywhere(root):
    """Each block lacks other sites, so that no two can be summed before they are spread."""
    db = world(0.01)
    db.execute("""
        CREATE OR REPLACE MACRO dataset_of(block) AS 0 * block;
        CREATE OR REPLACE TABLE holdings AS
            SELECT b, s FROM blocks, range(60) AS sites(s) WHERE pick(b * 64 + s, 'x', 10) > 0;
        DELETE FROM aaa WHERE catalogued; DELETE FROM cmssw WHERE catalogued; DELETE FROM crab WHERE catalogued;
        CREATE OR REPLACE TABLE eos AS SELECT range AS i, true AS catalogued, pick(i, 'f', 50000) AS f,
            pick(i, 'u', 3000) AS u, lfn(f) AS path, dn(u) AS who FROM range(1000000)""")
    write_day(db, root)
    found = run(root, "aggregate", "--streams", "eos")
    check_rows(root / "expected.csv", output(root, DAY))
    return found


def every_replica_on_its_own_day(root):
    write_day(world(0.55), root)
    for part in root.glob("project/awg/cms/rucio/*/replicas/part-*"):
        day = (pl.struct("NAME", "RSE_ID").hash() % 3000).cast(pl.Int64)
        make_archive.write_avro_part(pl.read_avro(part).with_columns(CREATED_AT=(17_000 + day) * 86_400_000), part)
    found = run(root, "phedex")
    table = pl.read_csv(root / f"cms/phedex/{DAY:%Y/%m/%d}/part-00000.csv", has_header=False)
    assert table.to_series(3).sum() == pl.read_csv(root / "expected_replicas.csv")["size"].sum()
    return found


def one_dense_file(root):
    write_day(world(0.01), root)
    folder = root / f"project/monitoring/archive/xrootd/enr/gled/{DAY:%Y/%m/%d}"
    start = '{"data":{"site_name":"T2_DE_DESY","app_info":"' + "x" * 100 + '","file_lfn":"/store/user/a/'
    with igzip.open(folder / "part-00008.json.gz", "wb") as packed:
        lines = pl.select(pl.concat_str(pl.lit(start), pl.int_range(READS), pl.lit('.root"}}')))
        lines.write_csv(packed, include_header=False, quote_style="never")
    found = run(root, "aggregate", "--streams", "aaa")
    assert read_summary(output(root, DAY))["streams"]["aaa"]["records"] == READS + 500
    return found


def main(work):
    cases = {
        "one dataset at 60 sites, read a million times on EOS by 3,000 users": one_dataset_everywhere,
        "6 million rows of dataset, node and day, from Rucio": every_replica_on_its_own_day,
        "8 million distinct reads in one file that is very well compressed": one_dense_file,
    }
    rows = []
    for name, case in cases.items():
        rows.append((name, *case(work / "archive")))
        shutil.rmtree(work / "archive")
    print_table(["input", "seconds", "worker MB", "driver MB"], rows)


if __name__ == "__main__":
    with command_line(__doc__) as (folder, _):
        main(folder)
