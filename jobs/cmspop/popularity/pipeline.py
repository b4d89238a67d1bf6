"""The pipeline of the daily table."""

from datetime import date

from cmspop.archive.catalogues import DBS_FILES, REPLICAS
from cmspop.archive.finder import Source
from cmspop.archive.incomplete_dumps import MAIN_OUTPUT
from cmspop.daily.pipeline import Draft, OutputTable, Pipeline, Written
from cmspop.popularity.layout import COLUMNS, READS
from cmspop.settings import Settings
from cmspop.sources.streams import ACCESS_STREAMS, streams_on


def _choose_sources(settings: Settings, day: date) -> list[Source]:
    streams = streams_on(settings, day)
    return [*streams, DBS_FILES, *([] if all(stream.reports_site for stream in streams) else [REPLICAS])]


def _job(draft: Draft) -> Written:
    from cmspop.popularity.job import count_accesses

    return count_accesses(draft)


POPULARITY = Pipeline(
    name="popularity",
    title="Accesses",
    command="aggregate",
    description="Count a day's accesses by stream, site and dataset.",
    sources=(*ACCESS_STREAMS.values(), DBS_FILES, REPLICAS),
    choose_sources=_choose_sources,
    job=_job,
    # CMSSpark named the last three columns otherwise.
    tables=(OutputTable(starts_with=",".join(COLUMNS[:8]), side_files=(READS,)),),
    standard_path=MAIN_OUTPUT,
    configured_path=lambda settings: settings.output_dir,
    is_sent=True,
)
