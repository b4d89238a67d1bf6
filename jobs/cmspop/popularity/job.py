"""A day of the daily table in one Spark application."""

from datetime import date

from cmspop.archive.folders import Inputs
from cmspop.daily.summary import Summary
from cmspop.popularity.export import export
from cmspop.popularity.site_mapping import map_sites
from cmspop.popularity.streams import aggregate_stream
from cmspop.settings import Settings
from cmspop.spark.context import Spark


def make_day(spark: Spark, settings: Settings, day: date, inputs: Inputs, force: bool) -> Summary:
    streams = {name: aggregate_stream(spark, name, inputs[name]) for name in settings.streams_on(day)}
    return export(settings, day, map_sites(spark, streams, inputs), inputs, force)
