"""Write a day of HTCondor reports and the DBS tables that go with it, with each table's totals beside them.

    python -m benchmarks.workloads.make_condor ROOT [--records 1000000] [--seed 1]

Records are about 5 kB wide. A job has four reports, of which the last says it finished, and one job in ten repeats
that. ROOT/expected.csv is the dataset table, worked out from integer ids.
"""

import argparse
import datetime as dt
from pathlib import Path

import duckdb

from benchmarks.workloads import make_archive as old
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Block, Dataset

DAY = dt.date(2017, 2, 1)
DATASETS = 20_000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=Path)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    old.define_world(db, DATASETS * 250 / 5_000_000, args.seed, untidy=False, hot=False)
    datasets = db.sql("SELECT d, dataset(d), era(d) FROM datasets").fetchall()
    ArchiveWriter(args.root).dbs(
        [Block(d, Dataset(d, name, DAY, era, (f"CMSSW_8_0_{d % 30}",)), (f"/store/{d}",)) for d, name, era in datasets]
    )
    db.execute(f"""
        CREATE TABLE reports AS
        SELECT range AS i, i // 4 AS j, skewed(j, 'd', {DATASETS}) AS d, pick(d * 4 + pick(j, 'u', 4), 'by', 500) AS u,
            i % 4 = 3 OR (i % 4 = 2 AND j % 10 = 0) AS finished,
            [0, 0, 0, 0, 0, 8021, 50660][pick(j, 'x', 7) + 1] AS code,
            1485907200000 + pick(j, 'start', 80000000) + i % 4 * 720000 AS stamp, pick(i, 'ev', 8000) / 8 AS events,
            pick(i, 'hr', 200) / 4 AS hours, if(d % 3 = 0, 'production', 'analysis') AS kind
        FROM range({args.records // 4 * 4})""")
    padding = [f"'Classad{n}', {value}" for n in range(45) for value in [f"pick(i, {n}, 100000)"]]
    padding += [f"'ChirpCMSSWStatistic{n}', pick(j, {n}, 1000) / 8" for n in range(40)]
    padding += [f"'MachineAttr{n}', 'value_' || pick(d, {n}, 50) || '.example.org'" for n in range(50)]
    line = f"""json_object('data', json_object('GlobalJobId', 'crab3@schedd.example.org#' || j || '.0#1485900000',
        'Status', if(finished, 'Completed', 'Running'), 'RecordTime', stamp, 'DESIRED_CMSDataset', dataset(d),
        'CRAB_DataBlock', dataset(d) || '#' || guid(j, 'b'), 'CRAB_UserHN', 'user' || u,
        'Campaign', 'Campaign' || d % 200,
        'Type', kind, 'TaskType', 'Task' || d % 5, 'CMS_extendedJobType', if(d % 3 = 0, 'GEN,SIM', 'UNKNOWN'),
        'DESIRED_CMSPileups', if(d % 9 = 0, dataset(d % 7), NULL), 'ExitCode', code, 'KEvents', events, 'CoreHr', hours,
        'DESIRED_Sites', [site(pick(d, n, 60)) FOR n IN range(20)], {", ".join(padding)}),
        'metadata', json_object('timestamp', stamp, 'producer', 'condor', '_id', guid(i, 'id')))"""
    folder = args.root / f"project/monitoring/archive/condor/raw/metric/{DAY:%Y/%m/%d}"
    old.write_lines(db, folder, "part-{:05}.json.gz", line, "reports", "i")
    db.execute(f"""
        COPY (SELECT dataset(d) AS dataset, 'user' || u AS user, code AS ExitCode, kind AS Type,
                  'Task' || d % 5 AS TaskType,
                  max(stamp) AS rec_time, sum(events) AS sum_evts, sum(hours) AS sum_chr
              FROM reports WHERE i % 4 = 3 GROUP BY d, u, code, kind)
        TO '{args.root}/expected.csv'""")


if __name__ == "__main__":
    main()
