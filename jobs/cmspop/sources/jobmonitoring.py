"""JobMonitoring, the stream `crab`: a row for each job, file and block, with the job's CPU time on every one."""

from typing import TYPE_CHECKING

from cmspop.archive.folders import SQOOP
from cmspop.sources.access_stream import AccessStream

if TYPE_CHECKING:
    import polars as pl

    from cmspop.spark.chunks import Chunk


def parse(chunk: "Chunk") -> "pl.DataFrame":
    import polars as pl

    from cmspop.sources import values
    from cmspop.sources.accesses import accesses
    from cmspop.sources.avro import read_avro_text

    records = read_avro_text(chunk, ["FileName", "SiteName", "UserId", "JobId", "ExeCPU"])
    # Nothing ties a row without a JobId to another, so it is a job of its own.
    own_job = pl.format("{}@{}+{}", pl.lit(chunk.path.rpartition("/")[2]), chunk.position, pl.int_range(pl.len()))
    return accesses(
        records,
        chunk,
        file=pl.col("FileName"),
        file_field="FileName",
        site=values.site(pl.col("SiteName")),
        user=values.person(values.whole_number_text(pl.col("UserId"))),
        job=values.whole_number_text(pl.col("JobId")).fill_null(own_job),
        cpu=pl.col("ExeCPU"),
    )


STREAM = AccessStream(
    name="crab",
    title="JobMonitoring",
    paths=(f"{SQOOP}/jm-data-popularity/avro-snappy",),
    configured_path=lambda settings: settings.jm_dir,
    parse=parse,
)
