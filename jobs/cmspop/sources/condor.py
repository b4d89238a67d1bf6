"""HTCondor: a report on every job every 12 minutes. Of up to 1,000 fields, a dozen are read."""

from datetime import date
from typing import TYPE_CHECKING

from cmspop.archive.folders import MONIT
from cmspop.archive.streams import Stream
from cmspop.days import midnight_ms

if TYPE_CHECKING:
    import polars as pl

    from cmspop.spark.chunks import Chunk

_REPLAY_MS = 6 * 3600 * 1000
_LABELS = {
    "campaign": "Campaign",
    "user": "CRAB_UserHN",
    "Type": "Type",
    "TaskType": "TaskType",
}
_REQUIRED = ["Status", "GlobalJobId", "RecordTime"]
_PRIMARY = ["CMSPrimaryPrimaryDataset", "CMSPrimaryProcessedDataset", "CMSPrimaryDataTier"]
_NAMES = ["DESIRED_CMSDataset", "CRAB_DataBlock", "DESIRED_CMSPileups"]
_FIELDS = [*_REQUIRED, *_LABELS.values(), *_NAMES, *_PRIMARY]
_FIELDS += ["CRAB_PostJobLastUpdate", "ExitCode", "CMS_extendedJobType", "KEvents", "CoreHr"]


def parse(chunk: "Chunk", day: date) -> "pl.DataFrame":
    """A row for each record. `outcome` is null for a finished job; else `note` says why the record is none."""
    import polars as pl

    from cmspop.sources import values
    from cmspop.sources.monit_json import DAMAGED, read_monit
    from cmspop.spark.readings import NOT_RECORDS

    records = read_monit(chunk.lines, _FIELDS, lists=_NAMES)
    primary = pl.concat_str(pl.lit(""), *(values.label(pl.col(part)) for part in _PRIMARY), separator="/")
    extended = values.label(pl.col("CMS_extendedJobType"))
    stated = records.lazy().select(
        DAMAGED,
        Status=values.text(pl.col("Status")),
        GlobalJobId=values.text(pl.col("GlobalJobId")),
        RecordTime=_milliseconds(pl.col("RecordTime")),
        updated=_milliseconds(pl.col("CRAB_PostJobLastUpdate")),
        dataset=values.dataset(pl.col("DESIRED_CMSDataset")),
        block=values.dataset(pl.col("CRAB_DataBlock")),
        # The producer fills the three parts with `Unknown` for a job that has no input.
        primary=pl.when(~primary.str.contains(r"(?i)^/unknown/unknown/")).then(primary),
        **{name: values.label(pl.col(field)) for name, field in _LABELS.items()},
        ExitCode=values.whole_number_text(pl.col("ExitCode")),
        task_type=pl.when(extended.str.to_uppercase() != values.UNKNOWN)
        .then(extended)
        .otherwise(values.label(pl.col("TaskType"))),
        events=values.millionths(pl.col("KEvents")).fill_null(0),
        core_hours=values.millionths(pl.col("CoreHr")).fill_null(0),
        pileups=values.label(pl.col("DESIRED_CMSPileups")),
    )
    finished = pl.col("Status").is_in(["Completed", "Removed"])
    lacking = [
        pl.when(pl.col(field).is_null() & finished.fill_null(True)).then(
            pl.lit(f"lack the field {field} in {chunk.path}")
        )
        for field in _REQUIRED
    ]
    unreadable = pl.coalesce(pl.when(DAMAGED).then(pl.lit(f"{NOT_RECORDS} in {chunk.path}")), *lacking)
    not_counted = (
        pl.when(~finished)
        .then(pl.lit("unfinished"))
        .when(pl.col("RecordTime") < midnight_ms(day) - _REPLAY_MS)
        .then(pl.lit("replayed"))
    )
    return stated.with_columns(values.outcome(unreadable, not_counted)).drop(DAMAGED, "Status").collect()


def _milliseconds(time: "pl.Expr") -> "pl.Expr":
    """Seconds in some years and milliseconds in others: 10^11 is 1973 in the one, and 5138 in the other."""
    import polars as pl

    from cmspop.sources import values

    stamp = values.number(time)
    return pl.when(stamp < 1e11).then(stamp * 1000).when(stamp < 1e14).then(stamp).round().cast(pl.Int64, strict=False)


STREAM = Stream(
    name="condor",
    title="HTCondor",
    paths=(f"{MONIT}/condor/raw/metric",),
    configured_path=lambda settings: settings.condor_dir,
)
