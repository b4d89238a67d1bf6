"""The replica catalogue, whether the day's is PhEDEx or Rucio."""

import polars as pl

from cmspop.archive.folders import Inputs
from cmspop.sources import phedex, rucio
from cmspop.spark.context import Spark
from cmspop.spark.table import Table


def holdings(spark: Spark, inputs: Inputs, datasets: pl.DataFrame) -> Table:
    """dataset_id, block_id, node: the nodes with a file of the block, on disk or tape. Rows may repeat.

    Only for the `dataset_id`s of `datasets`. Each of their blocks has a row, if only one with no node.
    """
    return rucio.holdings(spark, inputs, datasets) if "rses" in inputs else phedex.holdings(spark, inputs, datasets)


def volumes(spark: Spark, inputs: Inputs) -> Table:
    """dataset, node, created, group_id, on_disk, bytes, taped: one row for each of the first five."""
    return rucio.volumes(spark, inputs) if "rses" in inputs else phedex.volumes(spark, inputs)
