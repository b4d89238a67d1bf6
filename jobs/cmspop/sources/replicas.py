"""The replica catalogue, whether the day's is PhEDEx or Rucio."""

import polars as pl

from cmspop.archive.folders import Inputs
from cmspop.sources import phedex, rucio
from cmspop.spark.context import Spark
from cmspop.spark.frames import PartitionedFrame


def holdings(spark: Spark, inputs: Inputs, datasets: pl.DataFrame, like: PartitionedFrame) -> PartitionedFrame:
    """dataset_id, block_id, node: the nodes with a file of the block, on disk or tape. Rows may repeat.

    Only for the `dataset_id`s of `datasets`. Each of their blocks has a row, if only one with no node.
    The result can be combined with `like`.
    """
    read = rucio.holdings if "rses" in inputs else phedex.holdings
    return read(spark, inputs, datasets, like)


def volumes(spark: Spark, inputs: Inputs) -> PartitionedFrame:
    """Sums of the catalogue's rows, for each `use` (see `cmspop.daily.accounting`) and for `copies.GROUP`.

    A dataset's rows are in one bucket, and a group may have several. `rows` and `bytes` account for the catalogue.
    The other columns are described in `cmspop.sources.copies`.
    """
    return rucio.volumes(spark, inputs) if "rses" in inputs else phedex.volumes(spark, inputs)
