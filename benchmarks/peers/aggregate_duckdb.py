"""The daily aggregation in native single-machine engines: close to what these cores can do.

    python -m benchmarks.peers.aggregate_duckdb ROOT OUT

No JVM, no cluster, no checks on its input. Reads make_archive.py's default day.
"""

import sys
from pathlib import Path

import duckdb
import polars as pl

root, out = map(Path, sys.argv[1:3])
awg, monit = root / "project/awg/cms", root / "project/monitoring/archive"
dbs = awg / "CMS_DBS3_PROD_GLOBAL/current"


def avro(name: str, *columns: str) -> pl.DataFrame:
    folder = awg / name / "avro-snappy/year=2017/month=2/day=1"
    return pl.concat(pl.read_avro(part, columns=list(columns)) for part in folder.glob("*.avro"))


def dump(folder: Path, width: int) -> str:
    columns = {f"c{n}": "VARCHAR" for n in range(width)}
    return f"read_csv('{folder}/part-*', columns={columns}, auto_detect=false, hive_partitioning=false)"


cmssw = avro("cmssw-popularity", "FILE_LFN", "SITE_NAME", "USER_DN")
jm = avro("jm-data-popularity", "FileName", "SiteName", "ExeCPU", "UserId")
out.mkdir(parents=True, exist_ok=True)
duckdb.execute(f"""
    SET enable_progress_bar = false;
    CREATE TABLE accesses AS
    SELECT stream, split_part(path[strpos(path, '/store/'):], '?', 1) AS lfn, site, who, cpu FROM (
        SELECT 'aaa' AS stream, data.file_lfn AS path, data.src_experiment_site AS site,
            data.user_dn AS who, NULL::DOUBLE AS cpu
        FROM read_ndjson('{monit}/xrootd/enr/gled/2017/02/01/part-*',
            columns={{data: 'STRUCT(file_lfn VARCHAR, src_experiment_site VARCHAR, user_dn VARCHAR)'}})
        UNION ALL SELECT 'eos', split_part(split_part(data, '&path=', 2), '&', 1), NULL,
            split_part(split_part(data, '&sec.info=', 2), '&', 1), NULL
        FROM read_ndjson('{monit}/eos/logs/reports/cms/2017/02/01/part-*', columns={{data: 'VARCHAR'}})
        UNION ALL SELECT 'cmssw', FILE_LFN, SITE_NAME, USER_DN, NULL FROM cmssw
        UNION ALL SELECT 'crab', FileName, SiteName, UserId, ExeCPU::DOUBLE FROM jm
    );
    COPY (
        WITH holders AS (
            SELECT DISTINCT b.c0 AS block_id, array_to_string(split(p.c13, '_')[:3], '_') AS holder
            FROM {dump(awg / "phedex/block-replicas-snapshots/csv/time=2017-02-01_*", 28)} p
            JOIN {dump(dbs / "BLOCKS", 11)} b ON b.c1 = p.c6
        ), by_block AS (
            SELECT stream, site, who, f.c3 AS dataset_id, if(stream = 'eos', f.c4, NULL) AS block_id,
                count(*) AS nacc, sum(cpu) AS cpu
            FROM {dump(dbs / "FILES", 17)} f JOIN accesses ON lfn = f.c1 GROUP BY ALL
        ), grouped AS (
            SELECT stream, coalesce(site, holder, 'UNKNOWN') AS site_name, dataset_id, sum(nacc) AS nacc,
                count(DISTINCT regexp_replace(who, '(/CN=[0-9]+)+$', '')) AS users, sum(cpu) AS cpu
            FROM by_block LEFT JOIN holders USING (block_id) GROUP BY ALL
        )
        SELECT site_name, c1 AS dataset_name, nacc, users AS distinct_users, stream,
            1485907200000 AS timestamp, split_part(site_name, '_', 1) AS site_tier,
            coalesce(cpu, -1) AS cpu_time, split_part(c1, '/', 2) AS primds,
            split_part(c1, '/', 3) AS procds, split_part(c1, '/', 4) AS tier
        FROM grouped JOIN {dump(dbs / "DATASETS", 16)} ON c0 = dataset_id
    ) TO '{out / "part-00000.csv"}'
""")
