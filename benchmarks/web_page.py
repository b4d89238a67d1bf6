"""Time every page on a year of full-size days, as a real Airflow API server answers with a warm cache.

    python -m benchmarks.web_page WORKDIR [--days 366] [--scale 1]

At scale 1 a day has 300,000 rows of accesses, 20,000 of jobs, and 100,000 copies on disk. Most large files are hard
links to one day's, and the rest need 6 GB of disk. The baseline gets the calendar's chart by summing each day's table.
"""

import json
import re
import statistics
import time
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from benchmarks.timing import command_line
from cmspop.commands.common import print_table
from cmspop.daily.summary import SUMMARY
from cmspop.days import days_ending
from cmspop.history.pipelines import PIPELINES
from cmspop.history.warming import warm
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.layout import READS
from cmspop.popularity.pipeline import POPULARITY
from tests.reports.outputs import STREAMS, Outputs, copy
from tests.web.outputs import DAY, digest_of, stream_input
from tests.web.server import api_server

ROWS, JOBS, SITES, INPUT_FILES = 300_000, 20_000, 100, 50
NAME = "/Sample{}_TuneCUETP8M1_13TeV-pythia8/RunIISummer16MiniAODv2-80X_mcRun2_asymptotic_v6-v1/MINIAODSIM"
SITE = "T2_XX_Site{}"
PART = "part-00000.csv"


def write_last_day(outputs, scale):
    """Returns the table of accesses, and the numbers of the datasets that are cold."""
    dice, rows, jobs = np.random.default_rng(scale), ROWS * scale, JOBS * scale
    read, on_disk = range(60_000 * scale), range(40_000 * scale, 90_000 * scale)  # Numbers of datasets.
    shape = (len(STREAMS), SITES, len(read))
    streams, sites, datasets = np.unravel_index(dice.choice(np.prod(shape), rows, replace=False), shape)
    table = pl.DataFrame({"site": sites, "dataset": datasets}).select(
        site=pl.format(SITE, "site"),
        dataset=pl.format(NAME, "dataset"),
        accesses=dice.integers(1, 500, rows),
        stream=np.array(STREAMS)[streams],
    )
    folder = outputs.cmsspark_accesses(DAY, table.rows())
    table.group_by("stream", "dataset").agg(pl.sum("accesses")).write_parquet(folder / READS)
    outputs.summarise(POPULARITY, folder, DAY, rows, dict(table.group_by("stream").agg(pl.sum("accesses")).rows()))
    outputs.jobs(DAY, [(name, 1) for name in table["dataset"][:jobs]])
    outputs.traces(DAY, table["dataset"][-jobs:].unique())
    copies = [copy(NAME.format(n), 10**12, SITE.format((n + apart) % SITES)) for n in on_disk for apart in (0, 1)]
    outputs.replicas(DAY, copies, map(NAME.format, on_disk))
    return table, set(on_disk) - set(datasets.tolist())


def repeat_last_day(settings, pipeline, table, days):
    last = Path(pipeline.folder(settings, DAY, table))
    summary, rows = json.loads((last / SUMMARY).read_text()), (last / PART).read_bytes()
    for day in days:
        (folder := Path(pipeline.folder(settings, day, table))).mkdir(parents=True, exist_ok=True)
        if pipeline is PHEDEX:  # Its rows are checked against their folder's day.
            (folder / PART).write_bytes(rows.replace(f"{DAY:%Y%m%d},".encode(), f"{day:%Y%m%d},".encode()))
            summary["digest"] = digest_of(folder)
        for name in summary["sizes"]:
            if not (folder / name).exists():
                (folder / name).hardlink_to(last / name)
        inputs = {name: stream_input(settings, name, day, INPUT_FILES) for name in summary["streams"]}
        (folder / SUMMARY).write_bytes(msgspec.json.encode(summary | {"day": day, "inputs": inputs}))


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def sum_tables(settings, days):
    tables = (pl.scan_csv(f"{POPULARITY.folder(settings, day)}/{PART}") for day in days)
    return [table.group_by("stream").agg(pl.sum("nacc")).sort("stream").collect()["nacc"] for table in tables]


def main(root, days, scale):
    outputs, year = Outputs(root), days_ending(DAY, days)
    table, cold = write_last_day(outputs, scale)
    for pipeline in PIPELINES:
        for each in pipeline.tables:
            repeat_last_day(outputs.settings, pipeline, each.name, year)
        warm(outputs.settings, pipeline, DAY)

    aaa = table.filter(stream="aaa")
    dataset, accesses = aaa.group_by("dataset").agg(pl.sum("accesses")).sort("accesses").row(-1)
    at_site = sum(n % SITES in (0, 1) for n in cold)
    pages = {
        "calendar, quarter": ("", f"{DAY}: {aaa['accesses'].sum():,} accesses"),
        "day": (f"days/{DAY}", f">{accesses:,}<"),
        "cold, all sites": ("cold", f">{len(cold):,} datasets<"),
        "cold, one site": (f"cold?site={SITE.format(1)}", f">{at_site:,} datasets<"),
        "cold, sorted by name, page 9": ("cold?sort=dataset&page=9", sorted(map(NAME.format, cold))[400]),
        "cold, by site": ("cold?view=sites", f"of {SITES}<"),
        "sites": ("sites", "T2_XX_Site"),
        "a site": (f"site?name={SITE.format(1)}", SITE.format(1)),
        "usage": ("usage", "_TuneCUETP8M1"),
        "replay, the empty form": ("replay", "Replay"),
        "search": (f"search?q=sample{45678 * scale}+tune", NAME.format(45678 * scale)),
        "dataset": (f"dataset?name={dataset}", f"{DAY}: {accesses:,} accesses"),
        "download of the cold list": ("cold.csv", NAME.format(max(cold))),
        "download of a day": (f"days/{DAY}/table.csv", table["dataset"][-1]),
        "calendar, year": ("?days=366", f"{DAY}: {aaa['accesses'].sum():,} accesses"),
    }
    rows = []
    settings = {"root": root, "reports": {"cold_days": min(days, 180)}}
    with api_server(root, settings) as server, server.client() as client:
        client.get("cmspop/scrutiny").raise_for_status()  # Loads the plugin's modules.
        for name, (path, expected) in pages.items():
            answers, (first, *later) = zip(*(timed(client.get, f"cmspop/{path}") for _ in range(4)), strict=True)
            assert all(expected in answer.raise_for_status().text for answer in answers), name
            assert "cannot be read" not in answers[-1].text, name
            rows.append((name, round(first, 2), round(statistics.median(later), 2)))

    sums, seconds = timed(sum_tables, outputs.settings, year[-366:])
    drawn = re.findall(r": ([\d,]+) accesses</title>", answers[-1].text)
    assert drawn == [f"{day[stream]:,}" for stream in range(len(STREAMS)) for day in sums]
    print_table(["view (target for a page: 1 s)", "first, seconds", "then"], rows)
    print(f"Baseline, the year's chart from its tables: {seconds:.2f} s")


if __name__ == "__main__":
    with command_line(__doc__, days=366, scale=1) as (folder, options):
        main(folder, **options)
