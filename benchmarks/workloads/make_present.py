"""Write make_archive's day as today's archive would hold it: JSON, dated gzipped DBS, and Rucio's file replicas.

    python -m benchmarks.workloads.make_present ROOT [--scale 1] [--seed 1] [--scattered] [--rules]

JobMonitoring is kept, so that the work and the answer are the same. Rucio's replicas come in the order of their
table's key, which keeps a file's copies together; --scattered shuffles them.
"""

import argparse
import datetime as dt
import shutil
from pathlib import Path

import duckdb
import polars as pl
from isal import igzip

from benchmarks.workloads import make_archive as old
from benchmarks.workloads.make_rules import write_rules

DAY = dt.date(2026, 2, 1)


def write_json_streams(db, archive):
    def write(path, stream, data):
        line = (
            f"json_object('data', json_object({data}), 'metadata', json_object('timestamp', i, 'type_prefix', 'raw'))"
        )
        old.write_lines(db, archive / path / f"{DAY:%Y/%m/%d}", "part-{:05}.json.gz", line, stream, "i")

    host = "'wn' || pick(i, 'wn', 9000) || '.example.org'"
    eos_numbers = old.numbers(old.EOS_NUMBERS, "'{name}', {value}::VARCHAR", ", ")
    write("eos-report/logs/cms", "eos", f"""'log', lower(guid(i, 'eos')), 'path', path, 'ruid', (8000 + u)::VARCHAR,
        'td', 'user' || u || '.' || pick(i, 'td', 90000), 'host', {host}, {eos_numbers}, 'wb', '0', 'wb_min', '0',
        'wb_max', '0', 'wb_sigma', '0.00', 'nwc', '0', 'wt', '0.00', 'sec.prot', 'gsi', 'sec.name', 'user' || u,
        'sec.host', {host}, 'sec.info', who""")  # fmt: skip
    cmssw_numbers = old.numbers([name.lower() for name in old.CMSSW_NUMBERS], "'{name}', {value}", ", ")
    write("cmssw_pop/raw/metric", "cmssw", f"""'unique_id', guid(i, 'cmssw') || '-1', 'file_lfn', path,
        'client_host', {host}, 'server_host', {host}, 'site_name', site(s), {cmssw_numbers}, 'fallback', false,
        'user_dn', who, 'app_info', i || '_https://glidein.example.org/260201:user' || u || ':crab:task_0',
        'start_time', 1769904000 + pick(i, 't', 86400), 'end_time', 1769904009 + pick(i, 't', 86400)""")  # fmt: skip


def write_rucio(db, dump, scattered):
    db.execute(f"""
        CREATE TABLE rses AS SELECT s, unnest(CASE WHEN site(s) LIKE 'T0%' THEN [site(s) || '_Tape']
            WHEN site(s) LIKE 'T1%' THEN [site(s) || '_Tape', site(s) || '_Disk'] ELSE [site(s)] END) AS rse
        FROM range({len(old.SITES)}) AS sites(s)""")
    (dump / "rses").mkdir(parents=True)
    db.sql("""SELECT unhex(md5(rse)) AS ID, rse AS RSE, if(rse LIKE '%Tape', 'TAPE', 'DISK') AS RSE_TYPE,
        NULL::BIGINT AS DELETED_AT FROM rses""").pl().write_avro(dump / "rses/part-m-00000.avro", "snappy", "rses")
    (dump / "replicas").mkdir()
    for part in range(old.PARTS):
        rows = db.sql(f"""
            SELECT 'cms' AS SCOPE, lfn(f) AS NAME, unhex(md5(rse)) AS RSE_ID,
                pick(f, 'size', 4000000000)::VARCHAR AS BYTES,
                'A' AS STATE, '1' AS LOCK_CNT, 1700000000000 + pick(b + s, 'made', 150) * 86400000 AS CREATED_AT,
                1760000000000 + pick(f + s, 'read', 1000000) * 1000 AS ACCESSED_AT, NULL::BIGINT AS TOMBSTONE
            FROM files JOIN holdings ON b = f // 16 JOIN rses USING (s)
            WHERE {"pick(f * 64 + s, 'part', 1024)" if scattered else "b"} % {old.PARTS} = {part}
            ORDER BY {"hash(f, rse)" if scattered else "NAME, RSE_ID"}""").pl()
        blocks = pl.concat(rows.iter_slices(300), rechunk=False)  # Each becomes an Avro block of Sqoop's size.
        blocks.write_avro(dump / f"replicas/part-m-{part:05}.avro", "snappy", "replicas")


def write_expected_replicas(db, root):
    """What `cmspop phedex` should find, from the rule that made the replicas."""
    db.sql("""
        SELECT rse AS site, dataset(d) AS dataset, size, strftime(epoch_ms(made), '%Y%m%d')::INT AS replica_date
        FROM (
            SELECT rse, dataset_of(b) AS d, 1700000000000 + pick(b + s, 'made', 150) * 86400000 AS made,
                sum(pick(f, 'size', 4000000000))::BIGINT AS size
            FROM files JOIN holdings ON b = f // 16 JOIN rses USING (s) WHERE rse NOT LIKE '%Tape' GROUP BY ALL
        )""").to_csv(str(root / "expected_replicas.csv"), header=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scattered", action="store_true")
    parser.add_argument("--rules", action="store_true")
    args = parser.parse_args()
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    old.define_world(db, args.scale, args.seed, untidy=True, hot=False)
    old.write_catalogue(db, args.root, DAY)
    old.write_streams(db, args.root, DAY)

    awg, archive = args.root / "project/awg/cms", args.root / "project/monitoring/archive"
    for part in awg.glob("CMS_DBS3_PROD_GLOBAL/current/*/part-*"):
        table = awg / f"dbs/PROD_GLOBAL/{DAY + dt.timedelta(1)}" / part.parent.name
        table.mkdir(parents=True, exist_ok=True)
        with part.open("rb") as plain, igzip.open(table / f"{part.name}.gz", "wb") as packed:
            shutil.copyfileobj(plain, packed)
    for gone in (awg / "CMS_DBS3_PROD_GLOBAL", awg / "phedex", awg / "cmssw-popularity", archive / "eos"):
        shutil.rmtree(gone)
    write_json_streams(db, archive)
    write_rucio(db, awg / f"rucio/{DAY}", args.scattered)
    if args.rules:
        write_rules(db, awg / f"rucio/{DAY}")
    old.write_expected(db, args.root, DAY)
    write_expected_replicas(db, args.root)


if __name__ == "__main__":
    main()
