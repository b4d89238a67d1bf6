"""The web page over a year of days of 300,000 rows: `python -m benchmarks.web_page WORKDIR [DAYS]`.

Times answers of a real Airflow API server. The baseline gets the chart's numbers as a page without summaries would,
by reading each day's table with Polars. The days' large files are hard links to one, so all are in the page cache.
"""

import os
import re
import shutil
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

from cmspop.days import days_ending, midnight_ms
from cmspop.phedex.layout import ON_TAPE
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.layout import COLUMNS, READS
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import STREAMS, Settings
from tests.web.outputs import DAY, write_disks_and_jobs, write_summary
from tests.web.server import api_server

ROWS, DATASETS, SITES, INPUT_FILES = 300_000, 60_000, 100, 50
PART = "part-00000.csv"


def make_table():
    dice = np.random.default_rng(1)
    streams, sites, datasets = np.unravel_index(
        dice.choice(len(STREAMS) * SITES * DATASETS, ROWS, replace=False), (len(STREAMS), SITES, DATASETS)
    )
    numbers = pl.DataFrame({"site": sites, "dataset": datasets, "nacc": dice.integers(1, 500, ROWS)})
    table = numbers.with_columns(
        site_name=pl.format("T2_XX_Site{}", "site"),
        distinct_users=1,
        stream=np.array(STREAMS)[streams],
        timestamp=midnight_ms(DAY),
        site_tier=pl.lit("T2"),
        cpu_time=-1,
        primds=pl.format("Sample{}_TuneCUETP8M1_13TeV", "dataset"),
        procds=pl.lit("RunIISummer16MiniAODv2-PUMoriond17-v1"),
        tier=pl.lit("MINIAODSIM"),
    )
    return table.with_columns(dataset_name=pl.format("/{}/{}/{}", "primds", "procds", "tier")).select(COLUMNS)


def make_days(settings, days, table):
    work = Path(settings.root)
    table.write_csv(work / PART)
    reads = table.group_by("stream", dataset="dataset_name").agg(accesses=pl.sum("nacc"))
    reads.sort("stream", "dataset").write_parquet(work / READS)
    counted = dict(table.group_by("stream").agg(pl.sum("nacc")).rows())
    for day in days:
        (folder := Path(POPULARITY.folder(settings, day))).mkdir(parents=True)
        for name in (PART, READS):
            (folder / name).hardlink_to(work / name)
        write_summary(settings, folder, day, counted, ROWS, INPUT_FILES)
        write_disks_and_jobs(settings, day)

    # Only the last day's copies are searched.
    folder = Path(PHEDEX.folder(settings, DAY))
    copies = table.select(date=20170201, site="site_name", name="dataset_name", size=10**12, since=20150101, group=42)
    copies.write_csv(folder / PART, include_header=False)
    reads.select("dataset").unique().write_parquet(folder / ON_TAPE)
    write_summary(settings, folder, DAY, {}, ROWS)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def main(work, day_count):
    work.mkdir(parents=True)
    settings, days, table = Settings(root=str(work)), days_ending(DAY, day_count), make_table()
    make_days(settings, days, table)
    aaa = table.filter(stream="aaa")
    dataset, accesses = aaa.group_by("dataset_name").agg(pl.sum("nacc")).sort("nacc").row(-1)
    pages = {
        "calendar, quarter": ("", f"{DAY}: {aaa['nacc'].sum():,} accesses"),
        "day": (f"days/{DAY}", f">{accesses:,}<"),
        "CSV download": (f"days/{DAY}/table.csv", (work / PART).read_text()),
        "search": ("search?q=sample123+tune", "/Sample123_"),
        "dataset": (f"dataset?name={dataset}", f"{DAY}: {accesses:,} accesses"),
        "calendar, year": ("?days=366", f"{DAY}: {aaa['nacc'].sum():,} accesses"),
    }
    with (
        api_server(work, {"root": settings.root, "reports": {"cache_dir": work / "cache"}}) as server,
        server.client() as client,
    ):
        client.get("cmspop/cold").raise_for_status()  # Loads the plugin's modules.
        for name, (path, expected) in pages.items():
            answers, (first, *later) = zip(
                *(timed(lambda p=path: client.get(f"cmspop/{p}")) for _ in range(4)), strict=True
            )
            assert all(expected in answer.raise_for_status().text for answer in answers), name
            print(f"{name}: first {first:.2f} s, then {(seconds := statistics.median(later)):.2f} s")

    def sum_tables():
        tables = (pl.scan_csv(f"{POPULARITY.folder(settings, day)}/{PART}") for day in days)
        return [table.group_by("stream").agg(pl.sum("nacc")).sort("stream").collect() for table in tables]

    sums, plain = timed(sum_tables)
    drawn = re.findall(r": ([\d,]+) accesses</title>", answers[-1].text)
    assert drawn == [f"{day['nacc'][stream]:,}" for stream in range(len(STREAMS)) for day in sums[-366:]]
    print(f"the chart's numbers from {day_count} tables: {plain:.2f} s; year page / that: {seconds / plain:.2f}")
    shutil.rmtree(work)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute() / f"web-{os.getpid()}", int(sys.argv[2]) if sys.argv[2:] else 366)
