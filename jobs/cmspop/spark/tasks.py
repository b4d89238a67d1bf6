"""Our code in Spark's tasks. Failures and readings travel beside the data, until `results` checks them.

Spark would keep nothing of an exception but its traceback, would retry in vain on damage, and would stop the job
before it had found the damage in the other inputs.
"""

import logging
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import polars as pl
from pyspark import RDD, TaskContext

from cmspop.errors import CmspopError, DataError, as_cmspop_error, raise_damage
from cmspop.spark.context import Spark
from cmspop.spark.failures import failure_in_task
from cmspop.spark.readings import Reading, find_damage

log = logging.getLogger(__name__)
A = TypeVar("A")
B = TypeVar("B")
Notice = CmspopError | Reading
_FAILURES_PER_FOLDER = 3


class _InputFailedError(Exception):
    """Ends a task's work when its input turns out to lack something."""


def in_tasks(
    spark: Spark, rdd: "RDD[A | Notice]", work: Callable[[int, Iterator[A]], Iterable[B]]
) -> "RDD[B | Notice]":
    """`work` is given each task's number and data. Notices go past it, and its own failure becomes one."""
    last_attempt = spark.attempts - 1

    def run(number: int, items: Iterable[Any]) -> Iterator[B | Notice]:
        failures: dict[str, CmspopError] = {}
        readings: list[Reading] = []

        def data() -> Iterator[A]:
            for item in items:
                if isinstance(item, CmspopError):
                    failures[str(item)] = item
                elif isinstance(item, Reading):
                    readings.append(item)
                else:
                    yield item
            if failures:
                raise _InputFailedError

        try:
            yield from work(number, data())
        except _InputFailedError:
            pass
        except DataError as damage:
            yield damage
        except (Exception, pl.exceptions.PanicException) as error:
            if (task := TaskContext.get()) and task.attemptNumber() < last_attempt:
                raise
            yield _explain(error)
        yield from failures.values()
        yield from readings

    return rdd.mapPartitionsWithIndex(run)


def results(rdd: "RDD[A | Notice]") -> list[A]:
    """Run the job. Raises its tasks' failures, and the damage that their readings show."""
    found = rdd.collect()
    failures = sorted({str(item): item for item in found if isinstance(item, CmspopError)}.values(), key=str)
    if passing := next((failure for failure in failures if not isinstance(failure, DataError)), None):
        log.debug("The task's failure in full:\n%s", "".join(getattr(passing, "__notes__", [])))
        raise passing
    damage = [*find_damage(item for item in found if isinstance(item, Reading))]
    raise_damage(_first_few([*damage, *(failure for failure in failures if isinstance(failure, DataError))]))
    return [item for item in found if not isinstance(item, Reading | CmspopError)]


def _explain(error: BaseException) -> CmspopError:
    failure = as_cmspop_error(error) if isinstance(error, CmspopError | OSError) else failure_in_task(error)
    failure.add_note(traceback.format_exc())
    return failure


def _first_few(damage: Iterable[DataError]) -> Iterator[DataError]:
    """A folder of a thousand damaged files must not make a message of a thousand lines."""
    named: Counter[str] = Counter()
    for error in damage:
        named[folder := (error.path or "").rpartition("/")[0]] += 1
        if named[folder] <= _FAILURES_PER_FOLDER:
            yield error
