"""Published days written directly from plain facts."""

import shutil
import zlib
from collections import defaultdict
from pathlib import Path

import polars as pl

from cmspop.popularity.pipeline import POPULARITY
from tests.support.days import HEADER

KEY_ID = "0123456789ab"


def write_reads(outputs, day, reads, key_id=KEY_ID):
    """Every EOS read stands at two sites. With no `key_id` the day has no hashes, as the first release wrote it."""
    groups = defaultdict(list)
    for read in reads:
        if read.stream != "jobs":
            groups[read.stream, read.site, read.dataset].append(read.person)
    shutil.rmtree(folder := Path(POPULARITY.folder(outputs.settings, day)), ignore_errors=True)
    folder.mkdir(parents=True)
    lines = [
        f"{place},{dataset},{len(people)},1,{stream},0,T2,-1,a,b,c\n"
        for (stream, site, dataset), people in groups.items()
        for place in ([site] if site else ["T1_US_FNAL", "T2_XX_Holder"])
    ]
    (folder / "part-00000.csv").write_text(HEADER + "".join(lines))
    rows = pl.DataFrame(
        [
            (*key, len(people), [zlib.crc32(name.encode()) for name in set(people) - {None}])
            for key, people in groups.items()
        ],
        {"stream": str, "site": str, "dataset": str, "accesses": pl.Int64, "users": pl.List(pl.Int64)},
        orient="row",
    )
    rows.group_by("stream", "dataset").agg(pl.sum("accesses")).write_parquet(folder / "_reads.parquet")
    outputs.summarise(POPULARITY, folder, day, len(lines), {stream: 100 for stream, _, _ in groups})
    if key_id:
        rows.drop("accesses").write_parquet(people := folder / f".people.v1.{key_id}.parquet")
        people.chmod(0o600)
    return folder
