"""Small archives whose right answers are known by construction."""

import csv
import json
import random
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Access, Block, Dataset, Replica

DAY = date(2017, 2, 1)
PRESENT_DAY = date(2026, 3, 31)
MUON = Dataset(1, "/SingleMuon/Run2016C-v1/MINIAOD", date(2016, 1, 1), "Run2016C", ("CMSSW_8_0_1", "CMSSW_8_0_20"))
JETS = Dataset(2**40, "/JetHT/Run2016F-v2/AOD", date(2016, 1, 1))
MUON_BLOCK = Block(1, MUON, ("/store/data/muon/1.root", "/store/data/muon/2.root"), 100)
JETS_BLOCK = Block(2**41, JETS, ("/store/data/jets/1.root",), 7)
BLOCKS = [MUON_BLOCK, JETS_BLOCK]
FILE = MUON_BLOCK.files[0]
DN = "/DC=ch/DC=cern/OU=Users/CN=alogin/CN=600001/CN=A Person"
REPLICAS = [Replica(MUON_BLOCK, node, date(2016, 5, 1)) for node in ("T1_US_FNAL_Disk", "T1_US_FNAL_MSS", "T2_DE_DESY")]


def small_archive(root, day=DAY, reads=1):
    """Each stream has `reads` reads of one file by one user; two sites hold that file."""
    writer = ArchiveWriter(Path(root))
    writer.dbs(BLOCKS)
    writer.phedex(day, REPLICAS)
    accesses = [Access(FILE, "T2_IT_Pisa", DN, job=str(n), cpu=1.5) for n in range(reads)]
    writer.aaa(day, accesses)
    writer.eos(day, accesses, ["2017"])
    writer.cmssw_avro(day, accesses)
    writer.jobmonitoring(day, accesses)
    return writer


def small_archive_rows(reads=1):
    places = [("aaa", "T2_IT_Pisa"), ("cmssw", "T2_IT_Pisa"), ("eos", "T1_US_FNAL"), ("eos", "T2_DE_DESY")]
    rows = {(stream, site, MUON.name): (reads, 1, -1) for stream, site in places}
    return rows | {("crab", "T2_IT_Pisa", MUON.name): (reads, 1, 1.5 * reads)}


def output(root, day=DAY):
    return Path(root, f"cms/cms-popularity/agg/{day:%Y/%m/%d}")


def read_csv(folder):
    [part] = Path(folder).glob("part-*.csv")
    with part.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_rows(folder):
    rows = read_csv(folder)
    table = {
        (r["stream"], r["site_name"], r["dataset_name"]): (
            int(r["nacc"]),
            int(r["distinct_users"]),
            float(r["cpu_time"]),
        )
        for r in rows
    }
    assert len(table) == len(rows)
    return table


def read_summary(folder):
    return json.loads(Path(folder, "_summary.json").read_text())


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


_NODES = {
    "T0_CH_CERN_MSS": "T0_CH_CERN",
    "T1_US_FNAL_Disk": "T1_US_FNAL",
    "T1_US_FNAL_MSS": "T1_US_FNAL",
    "T2_UK_London_IC": "T2_UK_London_IC",
    "T2_UK_London_Brunel": "T2_UK_London_Brunel",
}
_SITES = {"T2_IT_Pisa": "T2_IT_Pisa", "T2_US": "T2_US", 'T3_"odd", é': 'T3_"odd", é'} | dict.fromkeys(
    ["unknown", "Unknown", "", None], "UNKNOWN"
)
_SPELLINGS = [
    "{}",
    "/{}",
    "/eos/cms{}",
    "file:{}",
    "root://xrootd.example.org:1094/{}",
    "/store/test/xrootd/T2_DE_DESY{}",
    "{}?tried=+1098host,/store/other",
    "/pnfs/example.org/data/cms{}",
]
_PEOPLE = [DN, "/DC=org/O=Texas A&M/CN=One", "/DC=org/O=Texas A&M/CN=Two", "/DC=ch/CN=host/node.example.org", "account"]


@dataclass
class RandomDay:
    """Accesses are drawn as plain facts and then spelled untidily. The answer is worked out from the facts alone."""

    blocks: list
    replicas: list
    accesses: dict = field(default_factory=lambda: defaultdict(list))
    rows: dict = field(default_factory=dict)
    counts: dict = field(default_factory=dict)


def random_day(seed, size=400):
    dice = random.Random(seed)
    datasets = [Dataset(2**33 + n, f"/Primary{n}/Processed-v{n}/AOD", DAY) for n in range(5)]
    blocks = [
        Block(2**35 + n, dice.choice(datasets), tuple(f"/store/mc/{n}/{k}.root" for k in range(3))) for n in range(12)
    ]
    replicas = [
        Replica(block, node, DAY, absent_files=dice.choice([0, 0, 2, 3]))
        for block in blocks
        for node in dice.sample(sorted(_NODES), dice.randrange(4))
    ]
    day = RandomDay(blocks, replicas)
    for stream in ("aaa", "cmssw", "crab", "eos"):
        _draw_stream(dice, day, stream, size)
    return day


def _draw_stream(dice, day, stream, size):
    counts = dict.fromkeys(["counted", "not_a_read", "duplicate", "uncatalogued", "unreadable"], 0)
    counted_with = dict.fromkeys(["user"] if stream == "eos" else ["site", "user"], 0)
    hits, seen, jobs = defaultdict(list), set(), {}
    for number in range(size):
        block = dice.choice([*day.blocks, None])
        name = dice.choice(block.files) if block else f"/store/user/alogin/{dice.randrange(9)}.root"
        job = str(dice.randrange(size // 4)) if stream == "crab" and dice.random() < 0.9 else None
        drawn = (dice.choice(list(_SITES)), dice.choice([*_PEOPLE, None]), dice.choice([None, 0, 0.25, 1234.5]))
        site, person, cpu = jobs.setdefault(job or f"alone {number}", drawn)
        proxies = "".join(dice.choices(["/CN=12345", "/CN=987", "/CN=proxy", "/CN=limited proxy"], k=dice.randrange(3)))
        user = dice.choice([None, "", "unknown", "not reported"]) if not person else person + proxies * ("/" in person)
        is_write = stream in ("aaa", "eos") and dice.random() < 0.1
        access = Access(dice.choice(_SPELLINGS).format(name), site, user, job, cpu, is_write)
        day.accesses[stream].append(access if stream == "crab" else replace(access, cpu=None))

        repeated = job is not None and (job, name) in seen
        seen.add((job, name))
        fate = "not_a_read" if is_write else "duplicate" if repeated else "counted" if block else "uncatalogued"
        counts[fate] += 1
        if fate == "counted":
            for name in counted_with:
                counted_with[name] += bool(person) if name == "user" else _SITES[site] != "UNKNOWN"
            holders = {_NODES[r.node] for r in day.replicas if r.block == block and r.absent_files < 3}
            for place in (holders or {"UNKNOWN"}) if stream == "eos" else {_SITES[site]}:
                hits[stream, place, block.dataset.name].append(
                    (person, job or number, cpu if stream == "crab" else None)
                )
    day.counts[stream] = counts | {"records": size, "counted_with": counted_with}
    for key, reads in hits.items():
        cpu_of_job = {job: cpu for _, job, cpu in reads if cpu is not None}
        people = {person for person, _, _ in reads if person}
        day.rows[key] = (len(reads), len(people), sum(cpu_of_job.values()) if cpu_of_job else -1)


def write_2017(root, day, when=DAY):
    writer = ArchiveWriter(Path(root))
    writer.dbs(day.blocks)
    writer.phedex(when, day.replicas)
    writer.aaa(when, day.accesses["aaa"])
    writer.eos(when, day.accesses["eos"], ["2017"])
    writer.cmssw_avro(when, day.accesses["cmssw"])
    writer.jobmonitoring(when, day.accesses["crab"])
    return writer


def settings_file(folder, **settings):
    (path := Path(folder, "settings.json")).write_text(json.dumps(settings, default=str))
    return path
