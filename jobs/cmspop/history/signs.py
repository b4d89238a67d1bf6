"""Signs of use: which source showed that somebody wanted which dataset on which day.

Look-ups go by a 64-bit hash of the name, which spares reading the names. Two names with one hash could only make a
dataset look used.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import polars as pl
from xxhash import xxh3_64_intdigest

from cmspop.condor import layout as condor_layout
from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.history.grid import column
from cmspop.history.months import Damage, Measure, Month, day_by_day
from cmspop.history.reading import dataset_accesses, has_file, read_csv, read_daily_table, read_side_file
from cmspop.history.store import History
from cmspop.phedex.layout import COPIES
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.sources import values
from cmspop.traces.pipeline import TRACES

PER_EVENT = 1000  # KEvents have six decimals. Whole thousandths of an event add up exactly.
_EPOCH = date(1970, 1, 1)


def name_hashes(datasets: pl.Series) -> pl.Series:
    """Not Polars' own hash, which may change with its version."""
    return pl.Series("hash", map(xxh3_64_intdigest, datasets.cast(pl.Binary).to_list()), pl.UInt64)


def _accesses(day: PublishedDay) -> pl.DataFrame:
    return dataset_accesses(day).select("dataset", source="stream", amount="accesses")


def _site_accesses(day: PublishedDay) -> pl.DataFrame:
    table = read_daily_table(day, ["stream", "site_name", "nacc"])
    return table.group_by(source="stream", site=pl.col("site_name").fill_null(values.UNKNOWN)).agg(
        amount=pl.sum("nacc")
    )


def _jobs(day: PublishedDay) -> pl.DataFrame:
    """`condor` is thousandths of an event, `pileup` finished jobs, and `requests` reports of any job."""
    events = (pl.col("sum_evts") * 1000 * PER_EVENT).round().cast(pl.Int64)
    finished = read_csv(day, {"dataset": pl.String, "sum_evts": pl.Float64})
    pileup = read_csv(day, {"dataset": pl.String, "jobs": pl.Int64}, "pileup")
    found = [
        finished.select("dataset", source=pl.lit("condor"), amount=events),
        pileup.select("dataset", source=pl.lit("pileup"), amount="jobs"),
    ]
    if has_file(day, condor_layout.SIGNS):
        reports = read_side_file(day, condor_layout.SIGNS, ["dataset", "reports"])
        found.append(reports.select("dataset", source=pl.lit("requests"), amount="reports"))
    # Days of format version 1, and CMSSpark's, keep `cms:` and `#block` as the jobs gave them.
    return pl.concat(found, how="vertical_relaxed").with_columns(dataset=values.dataset(pl.col("dataset")))


def _traces(day: PublishedDay) -> pl.DataFrame:
    rows = read_csv(day, {"dataset": pl.String, "traces": pl.Int64})
    return rows.select("dataset", source=pl.lit("traces"), amount="traces")


def _access_times(day: PublishedDay) -> pl.DataFrame:
    """Every day's, since a copy that was read may have been deleted since."""
    rows = pl.DataFrame(schema={"dataset": pl.String, "accessed": pl.Date})
    if has_file(day, COPIES):
        rows = read_side_file(day, COPIES, rows.columns)
    latest = rows.drop_nulls().group_by("dataset").agg(amount=pl.max("accessed").cast(pl.Int64))
    return latest.with_columns(source=pl.lit("accessed"))


def _sign_days(pipeline: Pipeline, days: list[date]) -> list[pl.Expr]:
    """For each day's column, the day of its sign. Rucio's access times are themselves days."""
    if pipeline is PHEDEX:
        return [pl.col(column(day)).cast(pl.Date) for day in days]
    return [pl.when(pl.col(column(day)).is_not_null()).then(pl.lit(day)).alias(column(day)) for day in days]


def _finish(pipeline: Pipeline, frame: pl.DataFrame, days: list[date]) -> pl.DataFrame:
    last = pl.max_horizontal(pl.lit(None, pl.Date), *_sign_days(pipeline, days))
    return frame.with_columns(name_hashes(frame["dataset"]), last=last).sort("hash")


def _signs(name: str, pipeline: Pipeline, read: Callable[[PublishedDay], pl.DataFrame], *tables: str | None) -> Measure:
    return Measure(
        name=name,
        pipeline=pipeline,
        keys={"dataset": pl.String, "source": pl.String},
        fill=day_by_day(read),
        tables=(None, *tables),
        finish=partial(_finish, pipeline),
        group_rows=30_000,
    )


# An amount of 0 is a sign too: a job that failed before its first event still wanted the dataset.
READS = _signs("reads", POPULARITY, _accesses)
JOBS = _signs("jobs", DBS_CONDOR, _jobs, "pileup")
SIGNS = (READS, JOBS, _signs("traces", TRACES, _traces), _signs("access_times", PHEDEX, _access_times))

SITE_ACCESSES = Measure(
    name="site_accesses",
    pipeline=POPULARITY,
    keys={"source": pl.String, "site": pl.String},
    fill=day_by_day(_site_accesses),
)


@dataclass(frozen=True)
class Signs:
    """The signs in some days. Whoever draws a conclusion from silence must look at `damage` and `recorded`."""

    months: list[tuple[Measure, Month]]
    damage: dict[Pipeline, Damage]
    recorded: dict[str, list[date]]  # The days on which each source has any record, oldest first.

    @classmethod
    def read(cls, history: History, days: Sequence[date]) -> "Signs":
        signs = cls([], {measure.pipeline: {} for measure in SIGNS}, {})
        for measure in SIGNS:
            for month in history.months(measure, days, signs.damage[measure.pipeline]):
                signs.months.append((measure, month))
                for day, sources in month.sources.items():
                    for source in sources:
                        signs.recorded.setdefault(source, []).append(day)
        return signs

    def last(self, datasets: pl.Series) -> pl.Series:
        """For each of the datasets, the day of its latest sign, or null."""
        wanted = name_hashes(datasets).to_frame()
        found = [pl.LazyFrame(schema={"hash": pl.UInt64, "last": pl.Date})]
        for measure, month in self.months:
            last = "last" if month.is_whole else pl.max_horizontal(_sign_days(measure.pipeline, month.days))
            found.append(month.rows.select("hash", last=last))
        latest = pl.concat(found).join(wanted.lazy(), "hash", how="semi").group_by("hash").max().collect()
        return wanted.join(latest, "hash", how="left", maintain_order="left")["last"]

    def by_day(self, days: Collection[date]) -> pl.LazyFrame:
        """hash, and for each of these days that has signs, a column of the days that they show. Hashes repeat."""
        found = [pl.LazyFrame(schema={"hash": pl.UInt64})]
        for measure, month in self.months:
            if wanted := [day for day in month.days if day in days]:
                found.append(month.rows.select("hash", *_sign_days(measure.pipeline, wanted)))
        return pl.concat(found, how="diagonal")

    def of_dataset(self, dataset: str) -> dict[str, dict[date, int]]:
        """By source, the amount of each day with a sign, oldest first. An access time counts as 1, on its own day."""
        is_wanted = pl.col("hash") == pl.lit(name_hashes(pl.Series([dataset]))[0], pl.UInt64)
        found = pl.collect_all([each.rows.filter(is_wanted).select("source", each.amounts) for _, each in self.months])
        seen: dict[str, dict[date, int]] = {}
        for (_, month), rows in zip(self.months, found, strict=True):
            for source, *amounts in rows.rows():
                seen.setdefault(source, {}).update(_by_day(source, zip(month.days, amounts, strict=True)))
        return {source: dict(sorted(by_day.items())) for source, by_day in seen.items() if by_day}


def _by_day(source: str, amounts: Iterable[tuple[date, int | None]]) -> dict[date, int]:
    found = {day: amount for day, amount in amounts if amount is not None}
    if source == "accessed":
        return {date.fromordinal(_EPOCH.toordinal() + number): 1 for number in found.values()}
    return {day: amount // PER_EVENT for day, amount in found.items()} if source == "condor" else found
