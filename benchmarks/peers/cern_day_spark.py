"""The daily table and the replica summary of today's archive in Spark SQL, tuned, with no accounting or checks.

    spark-submit --driver-memory 8g cern_day_spark.py ROOT OUT popularity|phedex

Each job parses each table once, with an explicit schema. Names are joined by their 64-bit hashes, small sides are
broadcast, and large ones meet in hash joins, which need no sort.
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

root, out, job = sys.argv[1:4]
spark = (
    SparkSession.builder.config("spark.ui.enabled", "false")
    .config("spark.sql.join.preferSortMergeJoin", "false")
    .config("spark.sql.shuffle.partitions", "64")
    .getOrCreate()
)
spark.sparkContext.setLogLevel("ERROR")
awg, monit, day = f"{root}/project/awg/cms", f"{root}/project/monitoring/archive", "2026/02/01"


def dbs(table, width, **columns):
    kinds = {position: "string" if name in ("lfn", "dataset") else "long" for name, position in columns.items()}
    schema = ", ".join(f"c{n} {kinds.get(n, 'string')}" for n in range(width))
    rows = spark.read.csv(f"{awg}/dbs/PROD_GLOBAL/2026-02-02/{table}", schema=schema, nullValue="null")
    return rows.select([F.col(f"c{n}").alias(name) for name, n in columns.items()])


def avro(path):
    return spark.read.format("org.apache.spark.sql.avro.AvroFileFormat").load(f"{awg}/{path}")


def json(path, *fields):
    schema = f"data struct<{', '.join(f'`{field}` string' for field in fields)}>"
    return spark.read.json(f"{monit}/{path}/{day}", schema=schema).select("data.*")


def view(name, rows, reused=False):
    (rows.cache() if reused else rows).createOrReplaceTempView(name)


def popularity():
    view("aaa", json("xrootd/enr/gled", "file_lfn", "src_experiment_site", "user_dn"))
    view("eos", json("eos-report/logs/cms", "path", "sec.info"))
    view("cmssw", json("cmssw_pop/raw/metric", "file_lfn", "site_name", "user_dn"))
    view("crab", avro("jm-data-popularity/avro-snappy/year=2026/month=2/day=1"))
    view("reads", spark.sql("""
        SELECT /*+ SHUFFLE_HASH(accesses) */ stream, site, user, cpu, dataset_id, block_id FROM (
            SELECT stream, site, cpu, xxhash64(regexp_extract(lfn, '/store/[^?]*', 0)) AS file,
                xxhash64(regexp_replace(user, '(/CN=[0-9]+)+$', '')) AS user
            FROM (
                SELECT 'aaa' AS stream, file_lfn AS lfn, src_experiment_site AS site, user_dn AS user, NULL AS cpu
                FROM aaa
                UNION ALL SELECT 'eos', path, NULL, `sec.info`, NULL FROM eos
                UNION ALL SELECT 'cmssw', file_lfn, site_name, user_dn, NULL FROM cmssw
                UNION ALL SELECT 'crab', FileName, SiteName, UserId, double(ExeCPU) FROM crab)
        ) AS accesses JOIN files USING (file)"""), reused=True)  # fmt: skip
    spark.sql("""
        WITH wanted AS (
            SELECT /*+ BROADCAST(blocks) */ file, block_id
            FROM files JOIN (SELECT DISTINCT block_id FROM reads WHERE stream = 'eos') AS blocks USING (block_id)
        ), holders AS (
            SELECT /*+ BROADCAST(wanted) */ DISTINCT block_id, 'eos' AS stream, substring_index(node, '_', 3) AS holder
            FROM replicas JOIN wanted USING (file)
        ), sums AS (
            SELECT stream, coalesce(site, holder, 'UNKNOWN') AS site_name, dataset_id,
                count(*) AS nacc, count(DISTINCT user) AS distinct_users, sum(cpu) AS cpu
            FROM reads LEFT JOIN holders USING (block_id, stream) GROUP BY ALL)
        SELECT site_name, dataset AS dataset_name, nacc, distinct_users, stream, 1769904000000 AS timestamp,
            substring_index(site_name, '_', 1) AS site_tier, coalesce(cpu, -1) AS cpu_time,
            split_part(dataset, '/', 2) AS primds, split_part(dataset, '/', 3) AS procds,
            split_part(dataset, '/', 4) AS tier
        FROM sums JOIN datasets USING (dataset_id)""").write.csv(out, header=True, mode="overwrite")


def phedex():
    for table in ("rules", "dataset_locks", "locks"):
        view(table, avro(f"rucio/2026-02-01/{table}"))
    spark.catalog.cacheTable("replicas")
    view("volumes", spark.sql("""
        SELECT /*+ SHUFFLE_HASH(files) */ dataset_id, node, on_disk, created, sum(bytes) AS bytes, count(*) AS files,
            sum(locks) AS locks, max(accessed) AS accessed, sum(if(locks > 0, bytes, 0)) AS locked_bytes
        FROM files JOIN replicas USING (file) GROUP BY ALL"""), reused=True)  # fmt: skip
    spark.sql("""
        SELECT 20260201, node, dataset, bytes, date_format(created, 'yyyyMMdd'), '' AS group_id
        FROM volumes JOIN datasets USING (dataset_id) WHERE on_disk""").write.csv(out, mode="overwrite")
    side_files = {
        "copies": """
            WITH whole AS (
                SELECT /*+ SHUFFLE_HASH(taped) */
                    dataset_id, count(*) AS wanted, count(taped.file) = count(*) AS on_tape
                FROM files LEFT JOIN (SELECT DISTINCT file FROM replicas WHERE NOT on_disk) AS taped USING (file)
                GROUP BY 1)
            SELECT dataset, node, on_disk, on_tape, sum(bytes) AS bytes, sum(files) >= max(wanted) AS complete,
                min(created) AS since, max(created) AS newest, max(accessed) AS accessed,
                sum(locked_bytes) AS locked_bytes, sum(locks) AS locks
            FROM volumes JOIN whole USING (dataset_id) JOIN datasets USING (dataset_id) GROUP BY ALL""",
        "rules": "SELECT ID, ACCOUNT, ACTIVITY, LOCKED, CREATED_AT, EXPIRES_AT FROM rules",
        # As in cmspop, `locks` serves only the rules that the far smaller `dataset_locks` lacks.
        "holdings": """
            WITH ungrouped AS (SELECT ID AS RULE_ID FROM rules ANTI JOIN dataset_locks ON ID = RULE_ID),
            of_files AS (
                SELECT /*+ BROADCAST(ungrouped) */ xxhash64(NAME) AS file, RSE_ID, RULE_ID, bigint(BYTES) AS bytes
                FROM locks JOIN ungrouped USING (RULE_ID)
            ), parts AS (
                SELECT substring_index(NAME, '#', 1) AS dataset, RSE_ID, sort_array(collect_list(RULE_ID)) AS rules,
                    min(bigint(BYTES)) AS bytes
                FROM dataset_locks GROUP BY NAME, RSE_ID
                UNION ALL SELECT /*+ BROADCAST(of_files) */
                    dataset, RSE_ID, sort_array(collect_list(RULE_ID)), min(bytes)
                FROM of_files JOIN files USING (file) JOIN datasets USING (dataset_id) GROUP BY file, dataset, RSE_ID)
            SELECT dataset, node, rules, sum(bytes) AS bytes FROM parts JOIN elements USING (RSE_ID) GROUP BY ALL""",
    }
    for name, query in side_files.items():
        spark.sql(query).write.parquet(f"{out}/_{name}")


catalogued = dbs("FILES", 17, lfn=1, dataset_id=3, block_id=4)
view("files", catalogued.select(F.xxhash64("lfn").alias("file"), "dataset_id", "block_id"), reused=True)
view("datasets", F.broadcast(dbs("DATASETS", 16, dataset_id=0, dataset=1)))
elements = avro("rucio/2026-02-01/rses").selectExpr("ID AS RSE_ID", "RSE AS node", "RSE_TYPE != 'TAPE' AS on_disk")
view("elements", F.broadcast(elements))
view("dumped", avro("rucio/2026-02-01/replicas"))
view("replicas", spark.sql("""
    SELECT xxhash64(NAME) AS file, node, on_disk, bigint(BYTES) AS bytes, int(LOCK_CNT) AS locks,
        date_from_unix_date(int(CREATED_AT div 86400000)) AS created,
        date_from_unix_date(int(ACCESSED_AT div 86400000)) AS accessed
    FROM dumped JOIN elements USING (RSE_ID) WHERE SCOPE = 'cms' AND STATE = 'A'"""))  # fmt: skip
{"popularity": popularity, "phedex": phedex}[job]()
