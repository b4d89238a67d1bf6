"""Write a day of today's archive in CERN's proportions, with the right answers beside it.

    python -m benchmarks.workloads.make_cern ROOT [--size 1] [--seed 1]

Size 1 is 100 million files, 200 million replicas with their locks, and 5 million accesses. Datasets have from a few
dozen files to over a million. Most have a copy on tape and one or two on disk, each of which arrived within a week.
"""

import argparse
from pathlib import Path

import duckdb

from benchmarks.workloads import make_archive
from benchmarks.workloads.make_present import write_day

RUCIO_PARTS = 40


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=Path)
    parser.add_argument("--size", type=float, default=1)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    db, scale = duckdb.connect(), 20 * args.size
    db.execute("SET enable_progress_bar = false")
    make_archive.define_catalogue(db, scale, args.seed)
    blocks, datasets = make_archive.catalogue_size(scale)
    db.execute(f"""
        CREATE OR REPLACE MACRO dataset_of(block) AS floor({datasets} * pow(block / {blocks}, 3))::BIGINT;
        CREATE MACRO made(b, s) AS 1600000000000
            + (pick(dataset_of(b) * 64 + s, 'made', 1500) + pick(b, 'later', 7)) * 86400000;
        CREATE OR REPLACE TABLE holdings AS
            SELECT b, 0 AS s FROM blocks WHERE pick(dataset_of(b), 'tape', 10) > 0
            UNION SELECT b, 1 + pick(dataset_of(b) * 8 + k, 'site', {len(make_archive.SITES) - 1})
            FROM blocks, range(2) AS copies(k) WHERE k < (pick(dataset_of(b), 'copies', 10) + 2) // 4
                AND pick(b, 'deleted', 8) > 0""")
    make_archive.define_accesses(db, scale, 2.5 * args.size, untidy=True, hot=False)
    write_day(db, args.root, RUCIO_PARTS, rules=True)
    [(files, replicas)] = db.sql("SELECT (SELECT count(*) FROM files), 16 * count(*) FROM held").fetchall()
    print(f"{files:,} files and {replicas:,} replicas")


if __name__ == "__main__":
    main()
