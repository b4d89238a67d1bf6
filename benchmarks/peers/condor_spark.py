"""The HTCondor tables as a good Spark engineer would write them without tuning.

    spark-submit --master 'local[2]' --driver-memory 8g condor_spark.py ROOT OUT

An explicit schema, built-in functions, and the records read once. No accounting and no checks.
"""

import sys

from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F

root, out = sys.argv[1:3]
spark = SparkSession.builder.config("spark.ui.enabled", "false").getOrCreate()
spark.sparkContext.setLogLevel("ERROR")


def dump(table, width, **columns):
    schema = ", ".join(f"c{n} string" for n in range(width))
    path = f"{root}/project/awg/cms/CMS_DBS3_PROD_GLOBAL/current/{table}"
    rows = spark.read.csv(path, schema=schema, nullValue="null", multiLine=table == "ACQUISITION_ERAS")
    return rows.select([F.col(f"c{n}").alias(name) for name, n in columns.items()])


catalogue = (
    dump("DATASETS", 16, dataset_id=0, dataset=1, era_id=7)
    .join(dump("ACQUISITION_ERAS", 7, era_id=0, era=1), "era_id", "left")
    .join(dump("DATASET_OUTPUT_MOD_CONFIGS", 3, dataset_id=1, config_id=2), "dataset_id", "left")
    .join(dump("OUTPUT_MODULE_CONFIGS", 9, config_id=0, release_id=2), "config_id", "left")
    .join(dump("RELEASE_VERSIONS", 2, release_id=0, release=1), "release_id", "left")
    .groupBy("dataset", "era")
    .agg(F.max_by("release", F.col("release_id").cast("long")).alias("release"))
)
fields = """GlobalJobId string, Status string, RecordTime long, DESIRED_CMSDataset string, DESIRED_CMSPileups string,
    CRAB_UserHN string, Campaign string, Type string, TaskType string, CMS_extendedJobType string, ExitCode long,
    KEvents double, CoreHr double"""
jobs = (
    spark.read.json(f"{root}/project/monitoring/archive/condor/raw/metric/2017/02/01", schema=f"data struct<{fields}>")
    .select("data.*")
    .where("Status IN ('Completed', 'Removed') AND RecordTime >= 1485885600000")
    .withColumn("rank", F.row_number().over(Window.partitionBy("GlobalJobId").orderBy(F.desc("RecordTime"))))
    .where("rank = 1")
    .withColumnsRenamed({"DESIRED_CMSDataset": "dataset", "CRAB_UserHN": "user", "Campaign": "campaign"})
    .withColumn("task_type", F.expr("coalesce(nullif(CMS_extendedJobType, 'UNKNOWN'), TaskType)"))
    .join(catalogue, "dataset", "left")
    .cache()
)
for key in ("dataset", "campaign", "era", "release", "task_type"):
    (
        jobs.fillna("UNKNOWN", key)
        .groupBy(key, "user", "ExitCode", "Type", "TaskType")
        .agg(
            F.max("RecordTime").alias("rec_time"), F.sum("KEvents").alias("sum_evts"), F.sum("CoreHr").alias("sum_chr")
        )
        .withColumn("date", F.lit("20170201"))
        .withColumn("rate", F.expr("if(sum_evts > 0 AND sum_chr > 0, sum_evts / sum_chr, -1)"))
        .write.csv(f"{out}/{key}", header=True, mode="overwrite")
    )
pileups = jobs.select(F.explode(F.split("DESIRED_CMSPileups", ",")).alias("dataset"))
pileups.groupBy("dataset").count().write.csv(f"{out}/pileup", header=True, mode="overwrite")
