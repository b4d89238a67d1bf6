"""A day of the daily table in one Spark application."""

from cmspop.daily.pipeline import Draft, Written
from cmspop.popularity.export import export
from cmspop.popularity.people_key import people_key
from cmspop.popularity.site_mapping import map_sites
from cmspop.popularity.streams import aggregate_stream
from cmspop.sources.streams import streams_on


def count_accesses(draft: Draft) -> Written:
    key = people_key(draft.settings.storage, draft.output)
    streams = {
        stream.name: aggregate_stream(draft.spark, stream, draft.inputs[stream.name], key)
        for stream in streams_on(draft.settings, draft.day)
    }
    return export(draft, map_sites(draft.spark, streams, draft.inputs), key.id)
