"""Outputs written without Spark, in the form that the jobs give them."""

import csv
from datetime import date
from pathlib import Path

import polars as pl
import xxhash

from cmspop.archive.folders import list_input
from cmspop.daily.accounting import Counts
from cmspop.daily.deliveries import Delivery, record_delivery
from cmspop.daily.published import PublishedDay
from cmspop.daily.summary import SUMMARY, Summary
from cmspop.days import midnight_ms
from cmspop.popularity.layout import COLUMNS, READS
from cmspop.popularity.pipeline import POPULARITY
from cmspop.storage import LOCAL, records
from tests.support.days import raw_folder

DAY = date(2017, 2, 1)
MUONS, JETS = "/Muon/Run1-v1/AOD", "/Jet/Run1-v1/AOD"
MARKUP = """<img src=x onerror="document.title='run'">"""
# stream, site, dataset, accesses. EOS saw 7 reads of MUONS: 5 of a block at two sites, and 2 of a block at a third.
ROWS = [
    ("aaa", "T2_A", MUONS, 10),
    ("aaa", "T2_B", MUONS, 20),
    ("aaa", "T2_A", JETS, 25),
    ("cmssw", MARKUP, MUONS, 4),
    ("crab", "=1+1", JETS, 3),
    ("eos", "T2_A", MUONS, 5),
    ("eos", "T2_B", MUONS, 5),
    ("eos", "T2_C", MUONS, 2),
    ("eos", "T2_A", JETS, 6),
]
DATASET_READS = [
    ("aaa", MUONS, 30),
    ("aaa", JETS, 25),
    ("cmssw", MUONS, 4),
    ("crab", JETS, 3),
    ("eos", MUONS, 7),
    ("eos", JETS, 6),
]


def write_csv(folder, rows, name="part-00000.csv"):
    Path(folder).mkdir(parents=True, exist_ok=True)
    with Path(folder, name).open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def table_rows(day, rows):
    return [
        (site, dataset, accesses, 1, stream, midnight_ms(day), site.partition("_")[0], -1, *dataset.split("/")[1:])
        for stream, site, dataset, accesses in rows
    ]


def stream_input(settings, stream, day, files=1):
    """Adds part files to the stream's folder until it has that many."""
    traces = f"{settings.root}/project/monitoring/archive/cms_rucio/raw/tracer/{day:%Y/%m/%d}"
    (folder := Path(traces if stream == "traces" else raw_folder(settings.root, stream, day))).mkdir(
        parents=True, exist_ok=True
    )
    for number in range(files):
        if not (part := folder / f"part-{number:05}").exists():
            part.write_text("{}\n")
    return list_input(LOCAL, str(folder))


def digest_of(folder):
    return xxhash.xxh3_128_hexdigest(Path(folder, "part-00000.csv").read_bytes())


def write_summary(settings, folder, day, counted, rows, files=1):
    """Beside what was counted, each stream has 2 writes and 1 user's file."""
    streams = {name: Counts(n + 3, n, 2, 0, 1, 0, {"write": 2}, {"/store/user": 1}) for name, n in counted.items()}
    inputs = {name: stream_input(settings, name, day, files) for name in counted}
    summary = Summary(day=day, inst="global", streams=streams, inputs=inputs, rows=rows, digest=digest_of(folder))
    records.save(LOCAL, f"{folder}/{SUMMARY}", summary)


def write_day(settings, day, rows=ROWS, reads=DATASET_READS, sent="same"):
    """`sent` is what MONIT has: the "same" rows, "older" ones, or None."""
    folder = POPULARITY.folder(settings, day)
    write_csv(folder, [COLUMNS, *table_rows(day, rows)])
    pl.DataFrame(reads, ["stream", "dataset", "accesses"], orient="row").write_parquet(f"{folder}/{READS}")
    counted = {stream: sum(n for own, _, n in reads if own == stream) for stream, _, _ in reads}
    write_summary(settings, folder, day, counted, len(rows))
    if sent:
        record_delivery(
            PublishedDay.of(settings, POPULARITY, day),
            "file:///monit.jsonl",
            Delivery(digest_of(folder) if sent == "same" else sent, 1, len(rows), len(rows)),
        )


def write_cmsspark_day(settings, day):
    header = (*COLUMNS[:8], "primary_name", "processing_name", "data_tier")
    for number, rows in enumerate([ROWS[:1], ROWS[1:]]):
        write_csv(POPULARITY.folder(settings, day), [header, *table_rows(day, rows)], f"part-{number:05}-a.csv")
    Path(POPULARITY.folder(settings, day), "part-00002-a.csv").touch()
