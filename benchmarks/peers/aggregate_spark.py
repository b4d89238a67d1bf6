"""The daily aggregation as a good Spark engineer would write it without tuning.

    spark-submit --master 'local[2]' --driver-memory 8g aggregate_spark.py ROOT OUT

Explicit schemas, built-in functions only, one application. Reads make_archive.py's default day.
"""

import sys

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

root, out = sys.argv[1:3]
spark = SparkSession.builder.config("spark.ui.enabled", "false").getOrCreate()
spark.sparkContext.setLogLevel("ERROR")
awg, monit = f"{root}/project/awg/cms", f"{root}/project/monitoring/archive"


def dump(path: str, width: int, **columns: int) -> DataFrame:
    schema = ", ".join(f"c{n} string" for n in range(width))
    table = spark.read.csv(f"{awg}/{path}", schema=schema, nullValue="null")
    return table.select([F.col(f"c{n}").alias(name) for name, n in columns.items()])


def avro(name: str) -> DataFrame:
    reader = spark.read.format("org.apache.spark.sql.avro.AvroFileFormat")
    return reader.load(f"{awg}/{name}/avro-snappy/year=2017/month=2/day=1")


def accesses(table: DataFrame, stream: str, lfn: Column, site: Column, user: Column, cpu: Column) -> DataFrame:
    return table.select(
        F.lit(stream).alias("stream"),
        F.regexp_extract(lfn, "/store/[^?]*", 0).alias("lfn"),
        site.alias("site"),
        F.regexp_replace(user, "(/CN=[0-9]+)+$", "").alias("user"),
        cpu.cast("double").alias("cpu"),
    )


nothing = F.lit(None)
aaa = spark.read.json(
    f"{monit}/xrootd/enr/gled/2017/02/01",
    schema="data struct<file_lfn string, src_experiment_site string, user_dn string>",
).select("data.*")
eos = spark.read.json(f"{monit}/eos/logs/reports/cms/2017/02/01", schema="data string")
cmssw, jm = avro("cmssw-popularity"), avro("jm-data-popularity")
eos_path, eos_user = (F.regexp_extract("data", f"&{key}=([^&]*)", 1) for key in ("path", "sec.info"))
everything = (
    accesses(aaa, "aaa", aaa.file_lfn, aaa.src_experiment_site, aaa.user_dn, nothing)
    .union(accesses(eos, "eos", eos_path, nothing, eos_user, nothing))
    .union(accesses(cmssw, "cmssw", cmssw.FILE_LFN, cmssw.SITE_NAME, cmssw.USER_DN, nothing))
    .union(accesses(jm, "crab", jm.FileName, jm.SiteName, jm.UserId, jm.ExeCPU))
)

dbs = "CMS_DBS3_PROD_GLOBAL/current"
holders = (
    dump("phedex/block-replicas-snapshots/csv/time=2017-02-01_*", 28, block=6, node=13)
    .select("block", F.substring_index("node", "_", 3).alias("holder"))
    .distinct()
    .join(dump(f"{dbs}/BLOCKS", 11, block_id=0, block=1), "block")
    .select("block_id", "holder", F.lit("eos").alias("stream"))
)
parts = F.split("dataset_name", "/")
(
    everything.join(dump(f"{dbs}/FILES", 17, lfn=1, dataset_id=3, block_id=4), "lfn")
    .join(holders, ["block_id", "stream"], "left")
    .groupBy("stream", F.coalesce("site", "holder", F.lit("UNKNOWN")).alias("site_name"), "dataset_id")
    .agg(F.count("*").alias("nacc"), F.countDistinct("user").alias("distinct_users"), F.sum("cpu").alias("cpu"))
    .join(dump(f"{dbs}/DATASETS", 16, dataset_id=0, dataset_name=1), "dataset_id")
    .select(
        "site_name", "dataset_name", "nacc", "distinct_users", "stream",
        F.lit(1485907200000).alias("timestamp"),
        F.substring_index("site_name", "_", 1).alias("site_tier"),
        F.coalesce("cpu", F.lit(-1.0)).alias("cpu_time"),
        parts[1].alias("primds"), parts[2].alias("procds"), parts[3].alias("tier"),
    )
    .write.csv(out, header=True, mode="overwrite")
)  # fmt: skip
