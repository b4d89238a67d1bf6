"""Write make_archive's day as today's archive would hold it: JSON, dated gzipped DBS, and Rucio's file replicas.

    python -m benchmarks.workloads.make_present ROOT [--scale 1] [--seed 1] [--scattered] [--rules]

JobMonitoring is kept, so that the work and the answer are the same. Rucio's replicas come in the order of their
table's key, which keeps a file's copies together; --scattered shuffles each part.
"""

import argparse
import datetime as dt
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import polars as pl
from isal import igzip

from benchmarks.workloads import make_archive as old
from benchmarks.workloads.make_rules import LOCK, write_rules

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


def define_elements(db):
    """`held` has a row for each block and storage element."""
    db.execute(f"""
        CREATE MACRO IF NOT EXISTS made(b, s) AS 1700000000000 + pick(b + s, 'made', 150) * 86400000;
        CREATE TABLE rses AS SELECT s, unnest(CASE WHEN site(s) LIKE 'T0%' THEN [site(s) || '_Tape']
            WHEN site(s) LIKE 'T1%' THEN [site(s) || '_Tape', site(s) || '_Disk'] ELSE [site(s)] END) AS rse,
            unhex(md5(rse)) AS RSE_ID
        FROM range({len(old.SITES)}) AS sites(s);
        CREATE TABLE held AS SELECT b, s, rse, RSE_ID, made(b, s) AS made FROM holdings JOIN rses USING (s);
        CREATE TABLE block_sizes AS SELECT f // 16 AS b, sum(pick(f, 'size', 4000000000))::BIGINT AS size
            FROM files GROUP BY 1""")


def write_part(db, dbs, rucio, part, parts, scattered, rules):
    """One part of each of the three tables that list files. They share the names, which are slow to make."""
    own = f"b // 4 % {parts} = {part}"
    files = db.sql(f"""
        SELECT b, f, name AS NAME, pick(f, 'size', 4000000000)::VARCHAR AS BYTES,
            {old.FILE_ROW.format(name="name")} AS row
        FROM (
            SELECT b, b * 16 + n AS f, folder || guid(f, 'f') || '.root' AS name
            FROM (SELECT b, folder(b) AS folder FROM blocks WHERE {own}), range(16) AS files(n)
        )""").pl()
    with igzip.open(dbs / f"FILES/part-m-{part:05}.gz", "wb") as packed:
        files.sort("f").select("row").write_csv(packed, include_header=False, quote_style="never")
    names = files.select("b", "NAME", "BYTES").sort("NAME")
    tables = {
        "replicas": """SELECT b, 'cms' AS SCOPE, RSE_ID, 'A' AS STATE, '1' AS LOCK_CNT, made AS CREATED_AT,
            NULL::BIGINT AS TOMBSTONE FROM held"""
    } | ({"locks": f"SELECT b, {LOCK} FROM locked"} if rules else {})
    for table, query in tables.items():
        of_blocks = db.sql(f"{query} WHERE {own} ORDER BY RSE_ID").pl()
        rows = names.join(of_blocks, "b", maintain_order="left_right").drop("b")
        if table == "replicas":
            seconds = (pl.int_range(pl.len()).hash() % 1_000_000).cast(pl.Int64)
            rows = rows.with_columns(ACCESSED_AT=1_760_000_000_000 + 1000 * seconds)
        rows = rows.sample(fraction=1, shuffle=True, seed=part) if scattered else rows
        old.write_avro_part(rows, rucio / table / f"part-m-{part:05}.avro")
    db.close()


def write_expected_replicas(db, root):
    """What `cmspop phedex` should find, from the rule that made the replicas."""
    db.sql("""
        SELECT rse AS site, dataset(d) AS dataset, size, strftime(epoch_ms(made), '%Y%m%d')::INT AS replica_date
        FROM (
            SELECT rse, dataset_of(b) AS d, made, sum(size)::BIGINT AS size
            FROM held JOIN block_sizes USING (b) WHERE rse NOT LIKE '%Tape' GROUP BY ALL
        )""").to_csv(str(root / "expected_replicas.csv"), header=True)


def write_day(db, root, parts=old.PARTS, scattered=False, rules=False):
    awg = root / "project/awg/cms"
    dbs, rucio = awg / f"dbs/PROD_GLOBAL/{DAY + dt.timedelta(1)}", awg / f"rucio/{DAY}"
    old.write_streams(db, root, DAY, old_forms=False)
    write_json_streams(db, root / "project/monitoring/archive")
    old.write_blocks_and_datasets(db, dbs, "part-m-{:05}.gz")
    define_elements(db)
    elements = """SELECT RSE_ID AS ID, rse AS RSE, if(rse LIKE '%Tape', 'TAPE', 'DISK') AS RSE_TYPE,
        NULL::BIGINT AS DELETED_AT FROM rses"""
    old.write_avro_part(db.sql(elements).pl(), rucio / "rses/part-m-00000.avro")
    if rules:
        write_rules(db, rucio)
    (dbs / "FILES").mkdir()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda part: write_part(db.cursor(), dbs, rucio, part, parts, scattered, rules), range(parts)))
    old.write_expected(db, root, DAY)
    write_expected_replicas(db, root)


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
    write_day(db, args.root, scattered=args.scattered, rules=args.rules)


if __name__ == "__main__":
    main()
