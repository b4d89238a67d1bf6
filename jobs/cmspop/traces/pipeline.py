"""The pipeline of Rucio's traces."""

from cmspop.archive.catalogues import DBS_FILES
from cmspop.daily.pipeline import Draft, OutputTable, Pipeline, Written
from cmspop.sources import traces


def _job(draft: Draft) -> Written:
    from cmspop.traces.job import sum_traces

    return sum_traces(draft)


TRACES = Pipeline(
    name="traces",
    title="Rucio traces",
    command="traces",
    description="List the datasets that a day's Rucio traces show to be in use.",
    sources=(traces.STREAM, DBS_FILES),
    job=_job,
    tables=(OutputTable(starts_with="dataset,site,traces,"),),
    standard_path="cms/traces",
    configured_path=lambda settings: settings.traces_output_dir,
    is_optional=True,
    succeeds_cmsspark=False,
)
