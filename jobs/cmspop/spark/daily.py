"""Running a pipeline's job over days, where one day's failure does not stop the rest."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date

from pyspark.sql import SparkSession

from cmspop import progress
from cmspop.archive.folders import Inputs
from cmspop.errors import CmspopError
from cmspop.failures import forget_failure, noting_failure
from cmspop.pipelines import Pipeline
from cmspop.settings import Settings
from cmspop.spark.session import fit_partitions, spark_errors
from cmspop.summary import Summary

Outcome = tuple[date, Summary | CmspopError]


def each_day(
    spark: SparkSession,
    settings: Settings,
    pipeline: Pipeline,
    days: Mapping[date, Inputs],
    make: Callable[[date, Inputs], Summary],
) -> Iterator[Outcome]:
    fit_partitions(spark, *days.values())
    for number, (day, inputs) in enumerate(days.items(), 1):
        try:
            with (
                progress.step(f"Counting {day} (day {number} of {len(days)})"),
                noting_failure(pipeline.folder(settings, day), inputs),
                spark_errors(),
            ):
                summary = make(day, inputs)
        except CmspopError as error:
            yield day, error
        else:
            forget_failure(pipeline.folder(settings, day))
            yield day, summary
