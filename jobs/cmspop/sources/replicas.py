"""The replica catalogue, whether the day's is PhEDEx or Rucio."""

from pyspark.sql import DataFrame, SparkSession

from cmspop.archive.folders import Inputs
from cmspop.sources import phedex, rucio
from cmspop.spark.shared_dumps import SharedDumps


def holdings(spark: SparkSession, inputs: Inputs, files: DataFrame) -> DataFrame:
    """block_id, site: the sites with a file of the block on disk or tape. A pair may repeat."""
    return rucio.holdings(spark, inputs, files) if "rses" in inputs else phedex.holdings(spark, inputs)


def copies(spark: SparkSession, inputs: Inputs, dumps: SharedDumps) -> DataFrame:
    """key, dataset, node, on_disk, whole_on_tape, bytes, created (days since 1970), group_id.

    One row for each copy of what the catalogue tracks: a block in PhEDEx, a file in Rucio.
    """
    return rucio.copies(spark, inputs, dumps) if "rses" in inputs else phedex.copies(spark, inputs)
