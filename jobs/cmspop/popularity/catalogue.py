"""The catalogues of one day, as the tables that site mapping joins."""

from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cmspop.archive.folders import Inputs
from cmspop.sources import dbs, replicas
from cmspop.spark.scan import KEY
from cmspop.spark.shared_dumps import SharedDumps


@dataclass(frozen=True)
class Catalogue:
    files: DataFrame  # key, dataset_id, block_id
    datasets: DataFrame  # dataset_id, dataset
    holders: DataFrame | None  # block_id, holder: each site that holds the block, once. Only EOS needs it.


def read_catalogue(spark: SparkSession, inputs: Inputs, dumps: SharedDumps) -> Catalogue:
    # Rucio's files need DBS to find their blocks, which is a second use of that table.
    files = dumps.table(
        "files", inputs, ["FILES"], lambda: dbs.files(spark, inputs).repartition(*KEY), used_twice="rses" in inputs
    )
    datasets = dumps.table("datasets", inputs, ["DATASETS"], lambda: dbs.datasets(spark, inputs), used_twice=True)

    def read_holders() -> DataFrame:
        holdings = replicas.holdings(spark, inputs, files).select("block_id", F.col("site").alias("holder"))
        return holdings.repartition("block_id").distinct()  # A site may hold a block on several of its nodes.

    if "replicas" not in inputs:
        return Catalogue(files, datasets, None)
    return Catalogue(files, datasets, dumps.table("holders", inputs, ["replicas", "FILES"], read_holders))
