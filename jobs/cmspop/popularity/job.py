"""Days of the daily table in one Spark application."""

from collections.abc import Iterator, Mapping
from datetime import date

from cmspop.archive.folders import Inputs
from cmspop.pipelines import POPULARITY
from cmspop.popularity.catalogue import read_catalogue
from cmspop.popularity.export import export
from cmspop.popularity.site_mapping import map_sites
from cmspop.popularity.streams import aggregate_stream
from cmspop.settings import Settings
from cmspop.spark.daily import Outcome, each_day
from cmspop.spark.session import spark_session
from cmspop.spark.shared_dumps import SharedDumps
from cmspop.summary import Summary


def run(settings: Settings, days: Mapping[date, Inputs], force: bool = False) -> Iterator[Outcome]:
    with spark_session(settings, "aggregate") as spark, SharedDumps(days.values()) as dumps:

        def aggregate(day: date, inputs: Inputs) -> Summary:
            streams = {name: aggregate_stream(spark, name, inputs[name]) for name in settings.streams_on(day)}
            with map_sites(streams, read_catalogue(spark, inputs, dumps), inputs) as mapped:
                return export(settings, day, mapped, inputs, force)

        yield from each_day(spark, settings, POPULARITY, days, aggregate)
