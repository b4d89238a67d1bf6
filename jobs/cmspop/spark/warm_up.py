"""A tiny application that loads the Java classes our jobs use, for the class-data archive to record."""

import sys

from pyspark.sql import Window
from pyspark.sql import functions as F

from cmspop.settings import Settings
from cmspop.spark.session import spark_session
from cmspop.spark.tables import write_csv


def warm_up(scratch: str) -> None:
    with spark_session(Settings(root=scratch), "warm-up") as spark:
        numbers = spark.range(100, numPartitions=2).selectExpr("id", "id % 7 AS key", "string(id) AS text")
        numbers.mapInArrow(lambda batches: batches, numbers.schema).write.parquet(f"file://{scratch}/rows")
        rows = spark.read.schema(numbers.schema).parquet(f"file://{scratch}/rows").persist()
        sets = rows.groupBy("key").agg(F.collect_set("text").alias("texts"))
        joined = rows.union(rows).join(sets.hint("shuffle_hash"), "key", "left").join(numbers.select("id"), "id")
        joined = joined.join(numbers.select("text").hint("merge"), "text")
        ranked = joined.withColumn("rank", F.row_number().over(Window.partitionBy("key").orderBy("id")))
        exploded = ranked.select("id", "rank", F.explode_outer("texts").alias("text"))
        table = exploded.groupBy("text").agg(F.sum("rank"), F.count_distinct("id"), F.max("text"))
        table.toArrow()
        write_csv(table.repartition(1).sortWithinPartitions("text"), scratch)


if __name__ == "__main__":
    warm_up(sys.argv[1])
