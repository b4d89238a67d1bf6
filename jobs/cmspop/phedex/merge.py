"""The yearly merge: one row for each replica, with the days on which it was present and its sizes."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from isal import igzip
from numpy.typing import NDArray

from cmspop import progress
from cmspop.errors import NotReadyError
from cmspop.phedex.reading import NO_GROUP
from cmspop.phedex.summaries import Summaries, open_summaries
from cmspop.storage import LOCAL

_MERGED = """
    SELECT site, dataset, rdate, gid, min_date, max_date,
        ((total_high::HUGEINT << 32) + total_low) // days AS ave_size, max_size, days
    FROM totals JOIN replicas USING (id) WHERE days > 0 ORDER BY site, dataset, rdate, gid
"""


@dataclass(frozen=True)
class Merged:
    rows: int
    days: list[date]
    missing: list[date]
    parsed: list[date]


def merge_days(local_dir: Path, days: list[date], output: Path) -> Merged:
    """Merge the days in `local_dir/YYYYMMDD` into `output`, which is gzipped if its name ends in `.gz`."""
    with open_summaries(local_dir, days) as summaries:
        if not summaries.days:
            raise NotReadyError(f"no day from {min(days)} to {max(days)} in {local_dir} has a part file with rows")
        totals = _add_up(summaries, fold_groups(summaries))
        summaries.db.register("totals", totals)
        with progress.step(f"Writing {output}"), TemporaryDirectory(prefix="cmspop-") as scratch:
            draft = Path(scratch, "merged.csv")
            summaries.db.sql(_MERGED).to_csv(str(draft), header=True)
            table = draft.read_bytes()
            LOCAL.write_bytes(str(output), igzip.compress(table, mtime=0) if output.suffix == ".gz" else table)
        return Merged(int(np.count_nonzero(totals["days"])), summaries.days, summaries.missing, summaries.parsed)


def fold_groups(summaries: Summaries) -> NDArray[np.intp]:
    """For each id, the id that its rows count under: its own, or that of the only group known in these days."""
    seen = np.zeros(summaries.replica_count, bool)
    for day in summaries.days:
        seen[summaries.rows(day).ids] = True
    summaries.db.register("seen", {"id": np.flatnonzero(seen)})
    folds = summaries.db.sql(f"""
        SELECT min(id) FILTER (gid = {NO_GROUP}) AS groupless, min(id) FILTER (gid <> {NO_GROUP}) AS known
        FROM replicas SEMI JOIN seen USING (id)
        GROUP BY site, dataset, rdate HAVING count(*) = 2 AND groupless IS NOT NULL
    """).fetchnumpy()
    counted_under = np.arange(summaries.replica_count)
    counted_under[folds["groupless"]] = folds["known"]
    return counted_under


def _add_up(summaries: Summaries, counted_under: NDArray[np.intp]) -> dict[str, NDArray[np.integer]]:
    count = summaries.replica_count
    min_date, max_date, days = np.zeros((3, count), np.int32)
    # A total is kept in two halves, as years of a large replica could overflow 64 bits.
    total_high, total_low, max_size = np.zeros((3, count), np.int64)
    for day in progress.track(summaries.days, "Merging"):
        rows, stamp = summaries.rows(day), np.int32(f"{day:%Y%m%d}")
        ids = counted_under[rows.ids]
        size, present = np.zeros(count, np.int64), np.zeros(count, bool)
        np.add.at(size, ids, rows.sizes)
        present[ids] = True

        min_date[present & (days == 0)] = stamp
        np.maximum(max_date, present * stamp, out=max_date)
        np.maximum(max_size, size, out=max_size)
        total_high += size >> 32
        total_low += size & 0xFFFF_FFFF
        days += present
    return {
        "id": np.arange(count),
        "min_date": min_date,
        "max_date": max_date,
        "total_high": total_high,
        "total_low": total_low,
        "max_size": max_size,
        "days": days,
    }
