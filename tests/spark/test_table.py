"""Joins and sums over many buckets give what one frame gives."""

import random
from collections import Counter

import polars as pl
import pytest

from cmspop.spark.context import Spark
from cmspop.spark.table import Table, combine


@pytest.mark.parametrize("buckets", [1, 7, 40])
def test_equal_keys_meet_whatever_the_number_of_buckets(spark, buckets):
    dice, sized = random.Random(buckets), Spark(spark.context, spark.storage, buckets)
    keys = [dice.randrange(-(2**127), 2**127) for _ in range(30)]
    left, right = dice.choices([*keys, None], k=500), dice.choices(keys, k=40)

    def table(values, tasks):
        frame = pl.DataFrame({"key": values}, {"key": pl.Int128})
        return Table(sized, spark.context.parallelize(list(frame.iter_slices(9)), tasks), frame.schema).by("key")

    counted = combine(lambda a, b: a.join(b, "key", "left").group_by("key").len(), table(left, 5), table(right, 2))
    assert sorted(counted.collect().rows(), key=str) == sorted(
        ((key, count * max(1, right.count(key))) for key, count in Counter(left).items()), key=str
    )


def test_columns_and_rows_that_are_all_null_survive_a_shuffle(spark):
    schema = pl.Schema({"key": pl.Int64, "note": pl.String, "never": pl.Date})
    rows = [(1, None, None), (2, "a", None), (None, None, None)]
    frames = spark.context.parallelize([pl.DataFrame([row], schema, orient="row") for row in rows], 3)
    found = combine(
        lambda frame: frame, Table(Spark(spark.context, spark.storage, 2), frames, schema).by("key")
    ).collect()
    assert (found.schema, found.sort("key", nulls_last=True).rows()) == (schema, rows)
