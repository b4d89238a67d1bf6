"""What a replay must know of each dataset on each replica day."""

from datetime import date

import polars as pl

from cmspop.history.copies import copies_on
from cmspop.history.grid import Grid
from cmspop.history.months import Days, Measure
from cmspop.history.signs import name_hashes
from cmspop.history.store import History
from cmspop.phedex.pipeline import PHEDEX


def dataset_sizes(history: History) -> Measure:
    """By the hash of a dataset's name, three facts: `bytes` on disk, those of its `largest` copy, and `settled`.

    `settled` is the number of the day on which its last bytes arrived. Only a dataset that is complete on tape has it.
    """

    def fill(grid: Grid, days: Days) -> None:
        for day in days:
            grid.put(day, grid.number(_facts(history, day).lazy()))

    return Measure(name="dataset_sizes", pipeline=PHEDEX, keys={"hash": pl.UInt64, "fact": pl.String}, fill=fill)


def _facts(history: History, day: date) -> pl.DataFrame:
    may_go = pl.col("on_tape") & pl.col("catalogued").ne_missing(False) & pl.col("newest").is_not_null()
    copies = (
        copies_on(history, day)
        .group_by("dataset", "site")
        .agg(pl.sum("bytes"), pl.max("newest"), may_go=may_go.fill_null(False).all())
    )
    datasets = copies.group_by("dataset").agg(
        pl.sum("bytes"),
        largest=pl.max("bytes"),
        settled=pl.when(pl.all("may_go")).then(pl.max("newest").cast(pl.Int64)),
    )
    hashed = datasets.drop("dataset").with_columns(name_hashes(datasets["dataset"]))
    return hashed.unpivot(index="hash", variable_name="fact", value_name="amount").drop_nulls()
