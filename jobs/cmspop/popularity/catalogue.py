"""The catalogues as tables, kept from one day of a range to the next for as long as the days share a dump."""

from collections.abc import Callable, Hashable, Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from cmspop.archive.folders import Inputs
from cmspop.sources import dbs, replicas
from cmspop.spark.scan import KEY


class Catalogue:
    def __init__(self, spark: SparkSession, days: Sequence[Inputs]) -> None:
        self._spark = spark
        self._days = days
        self._kept: dict[str, tuple[Hashable, DataFrame]] = {}

    def files(self, inputs: Inputs) -> DataFrame:
        """key, dataset_id, block_id."""
        # Rucio's files need DBS to find their blocks, which makes a second use of the table.
        return self._table("files", inputs, ["FILES"], lambda: dbs.files(self._spark, inputs).repartition(*KEY), "rses" in inputs)

    def datasets(self, inputs: Inputs) -> DataFrame:
        """dataset_id, dataset."""
        return self._table("datasets", inputs, ["DATASETS"], lambda: dbs.datasets(self._spark, inputs), True)

    def holders(self, inputs: Inputs) -> DataFrame:
        """block_id, holder: each site that holds the block, once."""

        def read() -> DataFrame:
            holdings = replicas.holdings(self._spark, inputs, self.files(inputs))
            # A site may hold a block on several of its nodes.
            return holdings.select("block_id", F.col("site").alias("holder")).repartition("block_id").distinct()

        return self._table("holders", inputs, ["replicas", "rses", "FILES", "BLOCKS"], read)

    def close(self) -> None:
        for _, table in self._kept.values():
            table.unpersist()

    def _table(
        self, name: str, inputs: Inputs, dumps: list[str], read: Callable[[], DataFrame], used_twice: bool = False
    ) -> DataFrame:
        def source(day: Inputs) -> Hashable:
            return tuple(day.get(dump) for dump in dumps)

        if name in self._kept and self._kept[name][0] != source(inputs):
            self._kept.pop(name)[1].unpersist()
        if name not in self._kept:
            shared = sum(source(day) == source(inputs) for day in self._days) > 1
            self._kept[name] = (source(inputs), read().persist() if shared or used_twice else read())
        return self._kept[name][1]
