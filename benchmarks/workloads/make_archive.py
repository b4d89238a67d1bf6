"""Write a synthetic CMS archive in the 2017 layout, with the right answer beside it.

    python -m benchmarks.workloads.make_archive ROOT [--scale 1] [--seed 1] [--untidy] [--hot]

Scale 1 is 5 million catalogued files and 2 million accesses. Records have their real width.
ROOT/expected.csv is worked out from integer ids, never by parsing what was written.
--untidy spells file names and DNs in the several ways that the real streams do.
--hot gives half of all accesses to one file.
"""

import argparse
import datetime as dt
from pathlib import Path

import duckdb
import polars as pl

PARTS = 8
STAMP = "1480000000 + pick({0}, 't', 5000000), dn(pick({0}, 'o', 20))"
FILE_ROW = f"""concat_ws(',', f + 1, {{name}}, 1, dataset_of(f // 16) + 1, f // 16 + 1, 1, pick(f, 'sum', 4000000000),
    pick(f, 'ev', 90000), pick(f, 'size', 4000000000), 'null', printf('%08x', pick(f, 'adler', 4294967296)), 'NOTSET',
    0, 'null', 'null', {STAMP.format("f")})"""
ACCESSES = {"aaa": 500_000, "eos": 700_000, "cmssw": 500_000, "crab": 300_000}
SITES = ["T0_CH_CERN", "T2_CH_CERN", "T1_US_FNAL", "T1_DE_KIT", "T1_IT_CNAF", "T1_UK_RAL"] + [
    f"T{2 + n % 5 // 4}_{country}_Lab{n}"
    for n, country in enumerate(["US", "DE", "IT", "FR", "UK", "ES", "BE", "RU", "BR"] * 6)
]
TIERS = ["MINIAOD", "MINIAODSIM", "AOD", "AODSIM", "GEN-SIM", "RAW", "NANOAODSIM"]

AAA_NUMBERS = [
    "read_average",
    "read_bytes",
    "read_bytes_at_close",
    "read_max",
    "read_min",
    "read_operations",
    "read_sigma",
    "read_single_average",
    "read_single_bytes",
    "read_single_max",
    "read_single_min",
    "read_single_operations",
    "read_single_sigma",
    "read_vector_average",
    "read_vector_bytes",
    "read_vector_count_average",
    "read_vector_count_max",
    "read_vector_count_min",
    "read_vector_count_sigma",
    "read_vector_max",
    "read_vector_min",
    "read_vector_operations",
    "read_vector_sigma",
]
AAA_WRITES = [
    "write_average",
    "write_bytes",
    "write_bytes_at_close",
    "write_max",
    "write_min",
    "write_operations",
    "write_sigma",
]
EOS_NUMBERS = [
    "lid",
    "fid",
    "fsid",
    "otms",
    "ctms",
    "rb",
    "rb_min",
    "rb_max",
    "rb_sigma",
    "sfwdb",
    "sbwdb",
    "sxlfwdb",
    "sxlbwdb",
    "nrc",
    "nfwds",
    "nbwds",
    "nxlfwds",
    "nxlbwds",
    "rt",
    "osize",
    "csize",
]
CMSSW_NUMBERS = [
    "FILE_SIZE",
    "READ_BYTES_AT_CLOSE",
    "READ_BYTES",
    "READ_SINGLE_BYTES",
    "READ_SINGLE_OPERATIONS",
    "READ_SINGLE_AVERAGE",
    "READ_SINGLE_SIGMA",
    "READ_VECTOR_BYTES",
    "READ_VECTOR_OPERATIONS",
    "READ_VECTOR_AVERAGE",
    "READ_VECTOR_SIGMA",
    "READ_VECTOR_COUNT_AVERAGE",
    "READ_VECTOR_COUNT_SIGMA",
]
JM_NUMBERS = ["BlockId", "TaskJobId", "TaskId", "NEventsPerJob", "WrapWC", "WrapCPU", "NEvProc", "NEvReq"]
JM_WORDS = {
    "IsParentFile": "0", "ProtocolUsed": "Local", "SuccessFlag": "1", "FileType": "EDM",
    "LumiRanges": "unknown", "StrippedFiles": "0", "StrippedBlocks": "0", "BlockName": "Dummy",
    "Application": "CMSSW", "ApplicationVersion": "CMSSW_8_0_26", "Type": "analysis",
    "GenericType": "analysis", "NewGenericType": "analysis", "NewType": "analysis",
    "SubmissionTool": "crab3", "InputSE": "unknown", "TargetCE": "unknown",
    "SchedulerName": "GLIDEIN", "NTaskSteps": "1", "JobExecExitCode": "0", "NCores": "1",
    "JobType": "Analysis",
}  # fmt: skip


def numbers(names: list[str], form: str, glue: str) -> str:
    """SQL for one pseudo-random number per name, each set into `form`."""
    return glue.join(
        form.format(name=name, value=f"pick(i, '{name}', {10 ** (1 + n * 3 % 8)})") for n, name in enumerate(names)
    )


def catalogue_size(scale: float) -> tuple[int, int]:
    """Blocks, of 16 files each, and datasets."""
    files = int(5_000_000 * scale)
    return files // 16, max(files // 250, 8)


def define_world(db: duckdb.DuckDBPyConnection, scale: float, seed: int, untidy: bool, hot: bool) -> None:
    define_catalogue(db, scale, seed)
    define_accesses(db, scale, scale, untidy, hot)


def define_catalogue(db: duckdb.DuckDBPyConnection, scale: float, seed: int) -> None:
    blocks, datasets = catalogue_size(scale)
    db.execute(f"""
        CREATE MACRO pick(i, salt, n) AS (hash(i, salt, {seed}) % n::UBIGINT)::BIGINT;
        CREATE MACRO skewed(i, salt, n) AS floor(pow(pick(i, salt, 1000003) / 1000003, 4) * n)::BIGINT;
        CREATE MACRO guid(i, salt) AS upper(md5(i::VARCHAR || salt || {seed})::UUID::VARCHAR);
        CREATE MACRO site(n) AS {SITES}[n + 1];
        CREATE MACRO dataset_of(block) AS block * {datasets} // {blocks};
        CREATE MACRO primds(d) AS 'Process' || d // 6 || '_TuneCUETP8M1_13TeV-pythia8';
        CREATE MACRO era(d) AS 'RunIISummer' || 15 + d % 3 || 'MiniAODv2';
        CREATE MACRO procver(d) AS '80X_mcRun2_asymptotic_v' || d % 6 || '-v1';
        CREATE MACRO tier(d) AS {TIERS}[d % {len(TIERS)} + 1];
        CREATE MACRO dataset(d) AS concat_ws('/', '', primds(d), era(d) || '-' || procver(d), tier(d));
        CREATE MACRO block(b) AS dataset(dataset_of(b)) || '#' || lower(guid(b, 'b'));
        CREATE MACRO folder_in(b, d) AS concat_ws('/', '/store/mc', era(d), primds(d), tier(d),
            procver(d), 10000 * (1 + b % 9), '');
        CREATE MACRO folder(b) AS folder_in(b, dataset_of(b));
        CREATE MACRO lfn(f) AS folder(f // 16) || guid(f, 'f') || '.root';
        CREATE MACRO dn(u) AS '/DC=ch/DC=cern/OU=Organic Units/OU=Users/CN=user' || u
            || '/CN=' || 600000 + u || '/CN=Given' || u || ' Family';
        CREATE VIEW files AS SELECT range AS f FROM range({blocks * 16});
        CREATE TABLE blocks AS SELECT range AS b FROM range({blocks});
        CREATE TABLE datasets AS SELECT range AS d FROM range({datasets});
        CREATE TABLE holdings AS SELECT DISTINCT b, pick(dataset_of(b) * 8 + k, 'site', {len(SITES)}) AS s
            FROM blocks, range(4) AS copies(k)
            WHERE k <= pick(dataset_of(b), 'copies', 4) AND pick(b, 'deleted', 10) > 0;
    """)


def define_accesses(db: duckdb.DuckDBPyConnection, catalogue: float, scale: float, untidy: bool, hot: bool) -> None:
    blocks, datasets = catalogue_size(catalogue)
    for stream, count in ACCESSES.items():
        # Popular datasets are spread over the catalogue; one access in five is to a user's own file.
        db.execute(f"""
            CREATE TABLE {stream} AS
            WITH a AS (
                SELECT range AS i, skewed(range, '{stream}d', {datasets}) * 7919 % {datasets} AS d
                FROM range({int(count * scale)})
            ), b AS (
                SELECT i, pick(i, '{stream}own', 5) > 0 AS catalogued,
                    if({hot} AND pick(i, 'hot', 8) < 5, 0,
                        least(d * {blocks} // {datasets} * 16 + pick(i, '{stream}f', 250), {blocks * 16 - 1})) AS f,
                    pick(d * 16 + skewed(i, '{stream}s', 8), 'at', {len(SITES)}) AS s,
                    pick(d * 16 + skewed(i, '{stream}u', 8), 'by', 1500) AS u,
                    pick(i, 'cpu', 40000) / 4 AS cpu
                FROM a
            )
            SELECT *,
                {"['', '/', '/eos/cms', 'root://xrootd.example.org/'][pick(i, 'form', 4) + 1]" if untidy else "''"}
                    || if(catalogued, lfn(f), '/store/user/user' || u || '/ntuples/tree_' || i || '.root') AS path,
                dn(u) || {"repeat('/CN=' || pick(i, 'proxy', 1000000000), pick(i, 'depth', 3))" if untidy else "''"}
                    AS who
            FROM b
        """)


def write_lines(db: duckdb.DuckDBPyConnection, folder: Path, name: str, line: str, table: str,
                key: str, parts: int = PARTS) -> None:  # fmt: skip
    folder.mkdir(parents=True)
    for part in range(parts):
        db.execute(f"""
            COPY (SELECT {line} FROM {table} WHERE {key} // 64 % {parts} = {part})
            TO '{folder / name.format(part)}' (FORMAT csv, HEADER false, QUOTE '', DELIMITER '\t')
        """)
    (folder / "_SUCCESS").touch()


def write_avro_part(rows: pl.DataFrame, path: Path, block_rows: int = 300) -> None:
    """Each of the frame's chunks becomes an Avro block, which Sqoop ends at 64 kB."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.concat(rows.iter_slices(block_rows), rechunk=False).write_avro(path, "snappy", "QueryResult")


def write_avro(db: duckdb.DuckDBPyConnection, folder: Path, columns: str, table: str) -> None:
    for part in range(PARTS):
        rows = db.sql(f"SELECT {columns} FROM {table} WHERE i % {PARTS} = {part}").pl()
        write_avro_part(rows, folder / f"part-m-{part:05}.avro", 100)
    (folder / "_SUCCESS").touch()


def write_blocks_and_datasets(db: duckdb.DuckDBPyConnection, dbs: Path, name: str) -> None:
    write_lines(db, dbs / "BLOCKS", name, f"""concat_ws(',', b + 1, block(b),
        dataset_of(b) + 1, 0, 'T1_US_FNAL_Disk', pick(b, 'size', 60000000000), 16,
        {STAMP.format("b")}, {STAMP.format("b")})""", "blocks", "b", 2)  # fmt: skip
    write_lines(db, dbs / "DATASETS", name, f"""concat_ws(',', d + 1, dataset(d), 1, d // 6 + 1,
        d + 1, d % 7 + 1, 1, d % 3 + 1, 1, 'null', 'null', 'null',
        {STAMP.format("d")}, {STAMP.format("d")})""", "datasets", "d", 1)  # fmt: skip


def write_catalogue(db: duckdb.DuckDBPyConnection, root: Path, day: dt.date) -> None:
    dbs = root / "project/awg/cms/CMS_DBS3_PROD_GLOBAL/current"
    write_lines(db, dbs / "FILES", "part-m-{:05}", FILE_ROW.format(name="lfn(f)"), "files", "f")
    write_blocks_and_datasets(db, dbs, "part-m-{:05}")
    snapshot = root / f"project/awg/cms/phedex/block-replicas-snapshots/csv/time={day}_03h00m00s"
    nodes = """(SELECT b, s, site(s) || unnest(CASE WHEN site(s) LIKE 'T0%' THEN ['_MSS', '_Export']
        WHEN site(s) LIKE 'T1%' THEN ['_MSS', '_Buffer', '_Disk'] ELSE [''] END) AS node,
        pick(b, 'size', 60000000000) AS bytes FROM holdings)"""
    write_lines(db, snapshot, "part-m-{:05}", f"""concat_ws(',', epoch(DATE '{day}')::BIGINT + 10800,
        dataset(dataset_of(b)), dataset_of(b) + 1, 'y', 1470000000.5, 1470000000.5, block(b), b + 1, 16,
        bytes, 'n', 1470000000.5, 1470000000.5, node, s + 1, 'n', 0, 0, 16, bytes, 16, bytes, 0, 0, 'n',
        ['null', '18', '42'][pick(dataset_of(b) + s, 'group', 3) + 1],
        1470000000.25 + pick(dataset_of(b) + s, 'made', 150) * 86400 + pick(b, 'made', 100000),
        1485000000.25)""", nodes, "b", 4)  # fmt: skip


def write_streams(db: duckdb.DuckDBPyConnection, root: Path, day: dt.date, old_forms: bool = True) -> None:
    """AAA and JobMonitoring, and with `old_forms` the two streams whose form has changed since."""
    padded, hive = f"{day:%Y/%m/%d}", f"year={day.year}/month={day.month}/day={day.day}"
    when = f"epoch_ms(DATE '{day}') + pick(i, 'when', 86400000)"
    metadata = f"""'metadata', json_object('hostname', 'monit-source.example.org', 'kafka_timestamp',
        {when} + 900, 'partition', pick(i, 'p', 20)::VARCHAR, 'producer', '{{0}}', 'timestamp', {when},
        'topic', '{{0}}_{{2}}_{{1}}', 'type', '{{1}}', 'type_prefix', '{{2}}', 'version', '003')"""
    pair = "'{name}', {value}"
    write_lines(db, root / "project/monitoring/archive/xrootd/enr/gled" / padded, "part-{:05}.json.gz", f"""
        json_object('data', json_object('activity', 'r', 'app_info', '', 'client_domain', 'example.org',
            'client_host', 'wn' || pick(i, 'wn', 9000), 'dst_experiment_site', site(pick(i, 'to', 60)),
            'end_time', {when}, 'file_lfn', path, 'file_size', pick(f, 'size', 4000000000),
            'is_transfer', false, 'operation_time', pick(i, 'op', 9000), {numbers(AAA_NUMBERS, pair, ", ")},
            'remote_access', true, 'server_domain', 'example.org', 'server_host', 'pool' || pick(f, 'h', 300),
            'server_username', '', 'src_experiment_site', site(s), 'start_time', {when} - 9000,
            'throughput', cpu * 27.43, 'unique_id', lower(guid(i, 'aaa')), 'user', '', 'user_dn', who,
            'user_fqan', '/cms', 'user_role', 'NULL', 'vo', 'cms', {", ".join(f"'{n}', 0" for n in AAA_WRITES)}),
            {metadata.format("xrootd", "gled", "enr")})""", "aaa", "i")  # fmt: skip
    text = "{value}::VARCHAR AS {name}"
    write_avro(db, root / "project/awg/cms/jm-data-popularity/avro-snappy" / hive, f"""
        (1670000000 + i)::VARCHAR AS JobId, {numbers(JM_NUMBERS, text, ", ")},
        path AS FileName, dataset(dataset_of(f // 16)) AS InputCollection,
        {", ".join(f"'{word}' AS {name}" for name, word in JM_WORDS.items())}, site(s) AS SiteName,
        lower(guid(i, 'jm')) AS JobMonitorId, lower(guid(i, 'jm')) || '-367_0' AS SchedulerJobIdV2,
        '170201:user' || u || '_crab_task' AS TaskMonitorId, {when} AS JobExecExitTimeStamp,
        {when} - 9000 AS StartedRunningTimeStamp, {when} AS FinishedTimeStamp, cpu::VARCHAR AS ExeCPU,
        'wn' || pick(i, 'wn', 9000) AS WNHostName, (120000 + u)::VARCHAR AS UserId,
        'Given' || u || ' Family' AS GridName""", "crab")  # fmt: skip
    if not old_forms:
        return
    write_lines(db, root / "project/monitoring/archive/eos/logs/reports/cms" / padded, "part-{:05}.json.gz", f"""
        json_object('data', concat('"log=', lower(guid(i, 'eos')), '&path=', path, '&ruid=', 8000 + u,
            '&rgid=1399&td=user', u, '.', pick(i, 'td', 90000), ':472@wn', pick(i, 'wn', 9000),
            '&host=pool', pick(f, 'h', 300), '.example.org', {numbers(EOS_NUMBERS, "'&{name}=', {value}", ", ")},
            '&ots=', ({when}) // 1000 - 9, '&cts=', ({when}) // 1000,
            '&wb=0&wb_min=0&wb_max=0&wb_sigma=0.00&nwc=0&wt=0.00',
            '&sec.prot=gsi&sec.name=user', u, '&sec.host=wn', pick(i, 'wn', 9000),
            '.example.org&sec.vorg=&sec.grps=&sec.role=&sec.info=', who, '&sec.app="'),
            {metadata.format("eos", "reports", "logs")})""", "eos", "i")  # fmt: skip
    write_avro(db, root / "project/awg/cms/cmssw-popularity/avro-snappy" / hive, f"""
        guid(i, 'cmssw') || '-1' AS UNIQUE_ID, path AS FILE_LFN, 'example.org' AS CLIENT_DOMAIN,
        'wn' || pick(i, 'wn', 9000) AS CLIENT_HOST, 'example.org' AS SERVER_DOMAIN,
        'pool' || pick(f, 'h', 300) AS SERVER_HOST, site(s) AS SITE_NAME, {numbers(CMSSW_NUMBERS, text, ", ")},
        '-' AS FALLBACK, who AS USER_DN,
        i || '_https://glidein.example.org/170201:user' || u || ':crab:task_0' AS APP_INFO,
        (({when}) // 1000 - 9)::VARCHAR AS START_TIME, (({when}) // 1000)::VARCHAR AS END_TIME,
        {when} AS START_DATE, {when} AS END_DATE, {when} AS INSERT_DATE""", "cmssw")  # fmt: skip


def write_expected(db: duckdb.DuckDBPyConnection, root: Path, day: dt.date) -> None:
    db.execute(f"""
        COPY (
            WITH hits AS (
                SELECT 'aaa' AS stream, s, f, u, NULL AS cpu FROM aaa WHERE catalogued
                UNION ALL SELECT 'cmssw', s, f, u, NULL FROM cmssw WHERE catalogued
                UNION ALL SELECT 'crab', s, f, u, cpu FROM crab WHERE catalogued
                UNION ALL SELECT 'eos', holdings.s, f, u, NULL
                    FROM eos LEFT JOIN holdings ON b = f // 16 WHERE catalogued
            ), grouped AS (
                SELECT stream, s, dataset_of(f // 16) AS d, count(*) AS nacc,
                    count(DISTINCT u) AS users, coalesce(sum(cpu), -1) AS cpu
                FROM hits GROUP BY ALL
            )
            SELECT coalesce(site(s), 'UNKNOWN') AS site_name, dataset(d) AS dataset_name, nacc,
                users AS distinct_users, stream, epoch_ms(DATE '{day}') AS timestamp,
                split_part(site_name, '_', 1) AS site_tier, cpu AS cpu_time, primds(d) AS primds,
                era(d) || '-' || procver(d) AS procds, tier(d) AS tier
            FROM grouped ORDER BY nacc DESC, stream, site_name, dataset_name
        ) TO '{root / "expected.csv"}'
    """)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--date", type=dt.date.fromisoformat, default=dt.date(2017, 2, 1))
    for flag in ("--untidy", "--hot"):
        parser.add_argument(flag, action="store_true")
    args = parser.parse_args()
    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    define_world(db, args.scale, args.seed, args.untidy, args.hot)
    write_catalogue(db, args.root, args.date)
    write_streams(db, args.root, args.date)
    write_expected(db, args.root, args.date)


if __name__ == "__main__":
    main()
