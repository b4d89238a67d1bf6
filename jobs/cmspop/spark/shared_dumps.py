"""Tables that are kept from one day of a range to the next, for as long as the days share the dumps behind them."""

from collections.abc import Callable, Collection, Hashable, Sequence

from pyspark.sql import DataFrame

from cmspop.archive.folders import Inputs


class SharedDumps:
    def __init__(self, days: Collection[Inputs]) -> None:
        self._days = days
        self._kept: dict[str, tuple[Hashable, DataFrame]] = {}

    def __enter__(self) -> "SharedDumps":
        return self

    def __exit__(self, *failure: object) -> None:
        for _, table in self._kept.values():
            table.unpersist()

    def table(
        self, name: str, inputs: Inputs, dumps: Sequence[str], read: Callable[[], DataFrame], used_twice: bool = False
    ) -> DataFrame:
        """`read` makes the table from the inputs named in `dumps`. Spark caches it only if it is used again."""

        def source(day: Inputs) -> Hashable:
            return tuple(day.get(dump) for dump in dumps)

        if name in self._kept and self._kept[name][0] != source(inputs):
            self._kept.pop(name)[1].unpersist()
        if name not in self._kept:
            shared = sum(source(day) == source(inputs) for day in self._days) > 1
            self._kept[name] = (source(inputs), read().persist() if shared or used_twice else read())
        return self._kept[name][1]
