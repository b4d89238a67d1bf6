"""Made-up outputs with names of real length, and with something for every part of every page."""

import random
from datetime import date

import polars as pl

from cmspop.daily.deliveries import Delivery, record_delivery
from cmspop.daily.published import PublishedDay
from cmspop.days import ONE_DAY, days_ending
from cmspop.popularity.layout import people_file
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.layout import BINS, SCRUTINY, ScrutinySummary, Window
from cmspop.reports.plot import draw, write_notes
from cmspop.reports.saving import publish_report
from tests.reports.outputs import STREAMS, Outputs, copy
from tests.usage.days import KEY_ID

NODES = ("T1_US_FNAL_Disk", "T1_DE_KIT_Disk", "T2_CH_CERN", "T2_DE_DESY", "T2_UK_SGrid_RALPP", "T2_US_Nebraska")
SITES = [node.removesuffix("_Disk") for node in NODES]
_PROCESSES = (
    "DYJetsToLL_M-50",
    "TTToSemiLeptonic",
    "WJetsToLNu_HT-400To600",
    "GluGluHToZZTo4L_M125",
    "QCD_Pt-470to600",
)
_CAMPAIGNS = {
    "AODSIM": "RunIISummer20UL18RECO-106X_upgrade2018_realistic_v11_L1v1",
    "MINIAODSIM": "Run3Summer22EEMiniAODv4-130X_mcRun3_2022_realistic_postEE_v6",
    "NANOAODSIM": "Run3Summer23NanoAODv12-130X_mcRun3_2023_realistic_v14",
}
DATASETS = [
    f"/{process}_TuneCP5_13TeV-powheg-pythia8/{campaign}-v{version}/{tier}"
    for version in range(1, 9)
    for process in _PROCESSES
    for tier, campaign in _CAMPAIGNS.items()
]
LONGEST = (
    "/SMS-T2tt-4bd_genMET-100_genHT200_mStop-300to1400_dM-10to80_TuneCP5_LLStop_13TeV-madgraphMLM-pythia8"
    "/RunIISummer20UL16MiniAODAPVv2-FSUL16_106X_mcRun2_asymptotic_preVFP_v11_GridpackScan_ext10-v2/AODSIM"
)
IN_USE = DATASETS[:24]


def write_showcase(outputs: Outputs, last_day: date, day_count: int):
    dice, days = random.Random(1), days_ending(last_day, day_count)
    copies, facts = _copies(dice, last_day)
    on_tape = [name for name in [*DATASETS, LONGEST] if dice.random() < 0.85 or name == LONGEST]
    for number, day in enumerate(days):
        wanted = [*IN_USE, LONGEST] if number < 3 else IN_USE
        _accesses(outputs, dice, day, wanted)
        outputs.jobs(day, [(name, dice.randrange(2000)) for name in dice.sample(IN_USE, 12)])
        outputs.replicas(day, copies, on_tape, taken=day + ONE_DAY, **facts)
        if number >= day_count // 3:
            outputs.traces(day, dice.sample(IN_USE, 6))
    _scrutiny(outputs.settings, dice, last_day)


def _copies(dice, last_day):
    copies, fragments = [copy(LONGEST, 912 * 10**12, NODES[0]), copy(LONGEST, 10**12, NODES[4])], [(LONGEST, NODES[4])]
    for name in DATASETS:
        size = int(10 ** dice.uniform(12, 14.7))
        for place, node in enumerate(dice.sample(NODES, dice.choice([1, 1, 2, 3]))):
            age = 2 if dice.random() < 0.08 else dice.randrange(200, 1200)
            fragments += [(name, node)] * (place == 2)
            copies.append(copy(name, size // 40 if place == 2 else size, node, last_day - age * ONE_DAY))
    return copies, {"fragments": fragments, "uncatalogued": DATASETS[-4:]}


def _accesses(outputs, dice, day, datasets):
    busy = 0.6 if day.weekday() > 4 else 1
    rows = [
        (SITES[rank % len(SITES)], name, int(busy * dice.uniform(20_000, 60_000) / rank**0.5), stream)
        for stream in STREAMS
        for rank, name in enumerate(datasets, 1)
    ]
    folder = outputs.cmsspark_accesses(day, rows)
    reads = pl.DataFrame(rows, ["site", "dataset", "accesses", "stream"], orient="row")
    reads.select("stream", "dataset", "accesses").write_parquet(folder / "_reads.parquet")
    counted = dict(reads.group_by("stream", maintain_order=True).agg(pl.sum("accesses")).rows())
    outputs.summarise(POPULARITY, folder, day, len(rows), counted)
    _people(reads, day).write_parquet(folder / people_file(KEY_ID))
    published = PublishedDay.of(outputs.settings, POPULARITY, day)
    record_delivery(published, "file:///monit.jsonl", Delivery(published.summary().digest, 1, len(rows), len(rows)))


def _people(reads, day):
    dice = random.Random(str(day))
    users = [dice.sample(range(400), 1 + accesses // 4000) for accesses in reads["accesses"]]
    site = pl.when(pl.col("stream") != "eos").then("site")
    return reads.select("stream", site, "dataset", users=pl.Series(users))


def _scrutiny(settings, dice, day):
    gaps = {name: [] for name in ("missing_replica_days", "missing_job_days", "doubtful_job_days")}
    windows = [
        Window(
            months=months,
            first_day=day - (30 * months - 1) * ONE_DAY,
            days=30 * months,
            bars={name: int(dice.uniform(8, 12) * 2**50 / (1 + place % 16)) for place, name in enumerate(BINS)},
            cmsspark_replica_days=0,
            cmsspark_job_days=0,
            **gaps,
        )
        for months in (3, 6, 12)
    ]
    summary = ScrutinySummary(day=day, windows=windows)
    summary.notes = write_notes(summary)
    publish_report(settings, day, SCRUTINY, summary, draw(summary))
