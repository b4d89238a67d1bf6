"""Time `cmspop traces` and the Spark task of `cms_traces`, against a catalogue of 5 million files. Answers are checked.

python -m benchmarks.traces WORKDIR [--traces 1000000] [--seed 1]
"""

import shutil

import duckdb

from benchmarks.spark_runs import check_rows, dag_tasks, print_costs
from benchmarks.timing import command_line, timed
from benchmarks.workloads import make_archive
from benchmarks.workloads.make_present import DAY, write_day
from tests.support.commands import BIN

TRACE = """json_object('data', json_object('eventType', 'get', 'filename', lfn(f), 'scope', 'cms',
    'remoteSite', site(s), 'usrdn', dn(i % 3000), 'uuid', guid(i, 'trace'), 'timeStart', 1769904000 + i % 86400))"""


def write_traces(db, root, count, files):
    db.execute(f"""
        CREATE OR REPLACE TABLE traces AS
        SELECT range AS i, skewed(i, 'traced', {files}) AS f, 1 + pick(i, 'at', 40) AS s FROM range({count})""")
    shutil.rmtree(folder := root / f"project/monitoring/archive/cms_rucio/raw/tracer/{DAY:%Y/%m/%d}", True)
    make_archive.write_lines(db, folder, "part-{:05}.json.gz", TRACE, "traces", "i")
    sums = (
        "SELECT dataset(dataset_of(f // 16)) AS dataset, site(s) AS site, count(*) AS traces FROM traces GROUP BY ALL"
    )
    db.sql(sums).to_csv(str(root / "expected.csv"), header=True)


def main(root, traces, seed):
    db, rows = duckdb.connect(), []
    db.execute("SET enable_progress_bar = false")
    make_archive.define_catalogue(db, 1, seed)
    make_archive.define_accesses(db, 1, 0.001, untidy=False, hot=False)
    write_day(db, root)
    runs = {
        "command": lambda: timed(BIN / "cmspop", "traces", "--root", root, "--date", DAY),
        "DAG": lambda: dag_tasks(root, "cms_traces", DAY, {"root": root}),
    }
    for count in (traces, 10 * traces):
        write_traces(db, root, count, 16 * make_archive.catalogue_size(1)[0])
        for name, run in runs.items():
            shutil.rmtree(root / "cms", ignore_errors=True)
            rows.append((f"{name}, {count:,} traces", run(), None, None))
            check_rows(root / "expected.csv", root / f"cms/traces/{DAY:%Y/%m/%d}")
    print_costs(rows)


if __name__ == "__main__":
    with command_line(__doc__, traces=1_000_000, seed=1) as (folder, options):
        main(folder, **options)
