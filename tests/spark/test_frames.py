"""Joins and sums over many buckets give what one frame gives."""

import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from py4j.protocol import Py4JJavaError

from cmspop.errors import CmspopError, DataError, DataErrors
from cmspop.spark.frames import DistributedFrame, combine
from cmspop.spark.output import in_one_task


@pytest.mark.parametrize("buckets", [1, 7, 40])
def test_equal_keys_meet_whatever_the_number_of_buckets(spark, buckets):
    dice, sized = random.Random(buckets), replace(spark, buckets=buckets)
    keys = [dice.randrange(-(2**127), 2**127) for _ in range(30)]
    left, right = dice.choices([*keys, None], k=500), dice.choices(keys, k=40)

    def table(values, tasks):
        frame = pl.DataFrame({"key": values}, {"key": pl.Int128})
        return DistributedFrame(sized, spark.context.parallelize(list(frame.iter_slices(9)), tasks), frame.schema).by(
            "key"
        )

    counted = combine(lambda a, b: a.join(b, "key", "left").group_by("key").len(), table(left, 5), table(right, 2))
    assert sorted(counted.collect().rows(), key=str) == sorted(
        ((key, count * max(1, right.count(key))) for key, count in Counter(left).items()), key=str
    )


def test_columns_and_rows_that_are_all_null_survive_a_shuffle(spark):
    schema = pl.Schema({"key": pl.Int64, "note": pl.String, "never": pl.Date})
    rows = [(1, None, None), (2, "a", None), (None, None, None)]
    frames = spark.context.parallelize([pl.DataFrame([row], schema, orient="row") for row in rows], 3)
    found = combine(
        lambda frame: frame, DistributedFrame(replace(spark, buckets=2), frames, schema).by("key")
    ).collect()
    assert (found.schema, found.sort("key", nulls_last=True).rows()) == (schema, rows)


def numbers(spark, buckets=7):
    frame = pl.DataFrame({"a": range(20), "b": range(1, 21)})
    return DistributedFrame(replace(spark, buckets=buckets), spark.context.parallelize([frame], 1), frame.schema)


def test_frames_that_are_partitioned_differently_cannot_be_combined(spark):
    for other in (numbers(spark).by("b"), numbers(spark).gathered(), numbers(spark, 3).by("a")):
        with pytest.raises(ValueError, match="partitioned differently"):
            combine(lambda left, right: left, numbers(spark).by("a"), other)


def test_damage_reaches_the_driver_with_its_path_and_nothing_is_written(spark, tmp_path):
    def refuse(rows):
        for bad in {3, 12}.intersection(rows["a"]):
            raise DataError(f"bad\nnumber {bad}", f"/in/{bad}")
        return rows

    passed_on = combine(lambda rows: rows, combine(refuse, numbers(spark).by("a")).by("b"))
    with pytest.raises(DataErrors) as raised:
        in_one_task(lambda rows: (tmp_path / "written").touch(), passed_on.gathered())
    assert {cause.path: str(cause) for cause in raised.value.causes} == {
        f"/in/{n}": f"bad\nnumber {n}" for n in (3, 12)
    }
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (lambda rows: bytes(1 << 60), "ran out of memory. On a cluster, raise `spark.executor.memoryOverhead`"),
        (lambda rows: Path("/no/such/file").read_bytes(), "^/no/such/file: No such file"),
        (lambda rows: 1 // 0, "Spark failed: ZeroDivisionError"),
    ],
)
def test_another_failure_is_no_damage(spark, task, message):
    with pytest.raises(CmspopError, match=message) as raised:
        in_one_task(task, numbers(spark).gathered())
    assert raised.value.exit_code == 1


def test_only_damage_is_spared_sparks_retries(spark):
    def fail(error):
        frame = numbers(spark)
        vars(frame.spark)["attempts"] = 2  # The session's Spark makes one, so what is left to a retry ends the job.

        def task(rows):
            raise error

        in_one_task(task, frame.gathered())

    with pytest.raises(DataError, match="cut short"):
        fail(DataError("cut short"))
    with pytest.raises(Py4JJavaError, match="OSError: passing"):
        fail(OSError("passing"))
