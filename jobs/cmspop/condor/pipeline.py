"""The pipeline of the HTCondor tables."""

from cmspop.archive.catalogues import DBS_DATASETS
from cmspop.daily.pipeline import Draft, OutputTable, Pipeline, Written
from cmspop.sources import condor


def _job(draft: Draft) -> Written:
    from cmspop.condor.job import sum_finished_jobs

    return sum_finished_jobs(draft)


DBS_CONDOR = Pipeline(
    name="dbs_condor",
    title="HTCondor jobs",
    command="dbs-condor",
    description="Sum a day's finished HTCondor jobs by dataset, campaign, era, release and task type.",
    sources=(condor.STREAM, DBS_DATASETS),
    job=_job,
    tables=(
        *(
            OutputTable(name=key, starts_with=r"\w+,user,", names_users=True)
            for key in ("dataset", "campaign", "era", "release", "task_type")
        ),
        OutputTable(name="pileup", starts_with="dataset,jobs,"),
    ),
    standard_path="cms/dbs_condor",
    configured_path=lambda settings: settings.condor_output_dir,
)
