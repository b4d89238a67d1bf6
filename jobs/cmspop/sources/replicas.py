"""The replica catalogue, whether the day's is PhEDEx or Rucio."""

from cmspop.archive.folders import Inputs
from cmspop.sources import phedex, rucio
from cmspop.spark.context import Spark
from cmspop.spark.table import Buckets, Table


def holdings(spark: Spark, inputs: Inputs) -> Buckets:
    """By dataset_id: block_id, node. The nodes with a file of the block, on disk or tape.

    Every block of DBS has a row, with no node if none holds it. Rows may repeat.
    """
    read = rucio.holdings if "rses" in inputs else phedex.holdings
    dumps = (inputs["replicas"], inputs["FILES"])
    return spark.shared("holdings", dumps, lambda: read(spark, inputs).by("dataset_id"))


def volumes(spark: Spark, inputs: Inputs) -> Table:
    """dataset, node, created, group_id, on_disk, bytes, taped: partial sums, as `sum_copies` gives them."""
    return rucio.volumes(spark, inputs) if "rses" in inputs else phedex.volumes(spark, inputs)
