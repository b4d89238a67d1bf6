"""A day's traces, summed by dataset and site."""

from datetime import date

import polars as pl

from cmspop.daily.accounting import account
from cmspop.daily.pipeline import Draft, Written
from cmspop.errors import DataError
from cmspop.sources import dbs, traces
from cmspop.sources.file_names import with_file_key
from cmspop.spark.chunks import Chunk
from cmspop.spark.frames import combine
from cmspop.spark.keys import KEY
from cmspop.spark.output import in_one_task, write_csv
from cmspop.spark.readings import TwinsError
from cmspop.spark.scan import scan

_LABELS = ["named", "sites", "outcome", "note"]  # `named` is the dataset that the trace itself names.
_SCHEMA = {**KEY, **dict.fromkeys(_LABELS, pl.String), "records": pl.Int64}


def sum_traces(draft: Draft) -> Written:
    """Among so many small files twins are no damage: the sums are then made again, with one file of each kind."""
    try:
        return _sum_without(draft, {})
    except DataError as damage:
        twins = (cause for cause in damage.causes if cause.lies_in(draft.inputs["traces"].folder))
        if not (copies := next((cause.copies for cause in twins if isinstance(cause, TwinsError)), None)):
            raise
        return _sum_without(draft, copies)


def _sum_without(draft: Draft, copies: dict[str, int]) -> Written:
    spark, inputs, day, folder, storage = draft.spark, draft.inputs, draft.day, draft.folder, draft.settings.storage
    folders = {name: used.folder for name, used in inputs.items()}
    known = dbs.catalogue(spark, inputs)
    horizon = known.horizon

    def with_dataset_ids(rows: pl.DataFrame, files: pl.DataFrame) -> pl.DataFrame:
        return horizon.look_up(rows, files).group_by("dataset_id", *_LABELS).agg(pl.sum("records"))

    def with_names(rows: pl.DataFrame, datasets: pl.DataFrame) -> pl.DataFrame:
        return dbs.with_names(rows, datasets, folders["DATASETS"]).select("dataset", *_LABELS, "records")

    def write(sums: pl.DataFrame) -> Written:
        is_known = pl.coalesce("dataset", "named").is_not_null()
        judged = pl.when(is_known).then(pl.lit("counted")).otherwise(pl.lit("uncatalogued"))
        sums = sums.with_columns(pl.col("outcome").fill_null(judged))
        outcomes = sums.group_by("outcome", "note").agg(pl.sum("records")).rows()
        counts = account("traces", folders["traces"], [*outcomes, ("duplicate", None, sum(copies.values()))], {})
        return Written([write_csv(storage, _table(sums.filter(outcome="counted"), day), folder)], {"traces": counts})

    originals = [file for file in inputs["traces"].files if file.path not in copies]
    by_file = scan(spark, originals, _count_chunk, _SCHEMA).like(known.files)
    by_dataset = combine(with_dataset_ids, by_file, known.file_ids).like(known.datasets)
    return in_one_task(write, combine(with_names, by_dataset, known.names).gathered())


def _count_chunk(chunk: Chunk) -> pl.DataFrame:
    records = traces.parse(chunk).rename({"dataset": "named"})
    signs = records.filter(pl.col("outcome").is_null()).group_by("file", *_LABELS).len("records")
    others = records.drop_nulls("outcome").group_by("outcome", "note").len("records")
    of_no_file = signs.filter(pl.col("file").is_null()).drop("file")
    return pl.concat([with_file_key(signs.drop_nulls("file"), "file"), of_no_file, others], how="diagonal")


def _table(signs: pl.DataFrame, day: date) -> pl.DataFrame:
    """A trace may name one dataset and a file of another, as when a user's container is fetched. Both are in use."""
    both = signs.select("sites", "records", dataset=pl.concat_list("dataset", "named").list.unique().list.drop_nulls())
    sums = both.explode("dataset").group_by("dataset", site="sites").agg(traces=pl.sum("records"))
    return sums.sort("dataset", "site").with_columns(date=pl.lit(f"{day:%Y%m%d}"))
