"""The pipeline of the replica summary."""

from datetime import date

from cmspop.archive.catalogues import DBS_BLOCKS_IF_ANY, DBS_FILES, REPLICAS_AND_RULES
from cmspop.archive.finder import Source
from cmspop.daily.pipeline import Draft, OutputTable, Pipeline, Written
from cmspop.phedex.layout import ON_TAPE
from cmspop.settings import Settings


def _choose_sources(settings: Settings, day: date) -> list[Source]:
    # Rucio lists files, and only DBS says which dataset each belongs to.
    return [REPLICAS_AND_RULES, DBS_FILES if day >= settings.rucio_from else DBS_BLOCKS_IF_ANY]


def _job(draft: Draft) -> Written:
    from cmspop.phedex.job import sum_replicas

    return sum_replicas(draft)


PHEDEX = Pipeline(
    name="phedex",
    title="Replica summary",
    command="phedex",
    description="Sum a day's replicas on disk, from PhEDEx or Rucio.",
    sources=(REPLICAS_AND_RULES, DBS_FILES),
    choose_sources=_choose_sources,
    job=_job,
    tables=(OutputTable(starts_with=r"\d{8},", has_header=False, side_files=(ON_TAPE,)),),
    standard_path="cms/phedex",
    configured_path=lambda settings: settings.phedex_output_dir,
)
