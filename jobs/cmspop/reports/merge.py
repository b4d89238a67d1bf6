"""The yearly merge: one row for each replica, with the days on which it was present and its sizes."""

import io
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import polars as pl
from isal import igzip

from cmspop import progress
from cmspop.errors import NotReadyError
from cmspop.history.cache import Cache
from cmspop.history.grid import column
from cmspop.history.months import Month, read_months
from cmspop.history.replicas import KEY, NO_GROUP, PLACE, REPLICAS, fold_groups, group_folds, stamp
from cmspop.reports.fetch import local_day
from cmspop.storage import LOCAL

_COMBINED = [pl.min("min_date"), pl.max("max_date"), pl.sum("total"), pl.max("max_size"), pl.sum("days")]


@dataclass(frozen=True)
class Merged:
    rows: int
    days: list[date]
    missing: list[date]
    parsed: list[date]


def merge_days(cache: Cache, local_dir: Path, days: list[date], output: Path) -> Merged:
    """Merge the days in `local_dir/YYYYMMDD` into `output`, which is gzipped if its name ends in `.gz`."""
    copies = {day: local_day(local_dir, day) for day in days}
    totals, overlaps = pl.DataFrame(), []
    present: list[date] = []
    parsed: list[date] = []
    for month in read_months(cache, REPLICAS, str(local_dir), copies, are_copies=True):
        rows = month.rows.select(*KEY, month.amounts).collect()
        # Month by month, so that memory holds each name at most twice.
        totals = pl.concat([totals, _add_up(rows, month)]).group_by(KEY).agg(_COMBINED)
        overlaps.append(_overlaps(rows, month))
        present += month.days
        parsed += month.parsed
    if not present:
        raise NotReadyError(f"no day from {min(days)} to {max(days)} in {local_dir} has a part file with rows")

    with progress.step(f"Writing {output}"):
        if len(folds := group_folds(totals)):
            corrections = pl.concat(overlaps).join(folds, KEY, how="semi")
            totals = pl.concat([fold_groups(totals, folds), corrections], how="diagonal").group_by(KEY).agg(_COMBINED)
        mean = (pl.col("total") // pl.col("days")).cast(pl.Int64).alias("ave_size")
        totals.sort(KEY).select(*KEY, "min_date", "max_date", mean, "max_size", "days").write_csv(table := io.BytesIO())
        content = table.getvalue()
        LOCAL.write_bytes(str(output), igzip.compress(content, mtime=0) if output.suffix == ".gz" else content)
    return Merged(len(totals), present, sorted(set(days) - set(present)), parsed)


def _add_up(rows: pl.DataFrame, month: Month) -> pl.DataFrame:
    stamps = [pl.when(pl.col(column(day)).is_not_null()).then(pl.lit(stamp(day), pl.Int32)) for day in month.days]
    sums = rows.lazy().select(
        *KEY,
        min_date=pl.min_horizontal(stamps),
        max_date=pl.max_horizontal(stamps),
        total=pl.sum_horizontal(month.amounts.cast(pl.Int128)),  # Years of a large replica overflow 64 bits.
        max_size=pl.max_horizontal(month.amounts),
        days=pl.sum_horizontal(month.amounts.is_not_null()).cast(pl.Int32),
    )
    return sums.filter(pl.col("days") > 0).collect(engine="streaming")


def _overlaps(rows: pl.DataFrame, month: Month) -> pl.DataFrame:
    """What to add if a replica's rows with no group join it: a day that has both is one day, with both sizes.

    Whether they join is known only after the last month.
    """
    pairs = rows.filter(pl.col("gid") != NO_GROUP).join(rows.filter(gid=NO_GROUP), PLACE)
    both = [pl.col(column(day)) + pl.col(f"{column(day)}_right") for day in month.days]
    shared_days = pl.sum_horizontal(size.is_not_null() for size in both).cast(pl.Int32)
    return pairs.select(*KEY, max_size=pl.max_horizontal(both), days=-shared_days)
