"""Random reads as plain facts, an archive that spells them untidily, and a count of them in plain Python."""

import csv
import io
import json
import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

from cmspop.days import days_between, midnight_ms
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Access, Block, Dataset, Replica
from tests.support.commands import invoke

DAYS = days_between(date(2017, 1, 30), date(2017, 2, 2))
STREAMS = ("aaa", "cmssw", "crab", "eos")
SITES = ("T1_US_FNAL", "T2_DE_DESY", "T2_IT_Pisa")
TIERS = ("AOD", "MINIAOD", "GEN-SIM")
GROUPINGS = ("dataset", "tier", "campaign", "site")
NAMES = [f"/Primary{n}/Run201{n % 4}B-Reco-v{n}/{TIERS[n % 3]}" for n in range(14)]


class Read(NamedTuple):
    day: date
    stream: str  # Or "jobs", for a finished HTCondor job.
    site: str | None
    dataset: str
    person: str | None


class Copy(NamedTuple):
    day: date
    site: str
    dataset: str
    bytes: int
    complete: bool


def random_reads(dice, day, count=150):
    for stream in (*STREAMS, "jobs"):
        for _ in range(count):
            site = dice.choice([*SITES, "UNKNOWN"]) if stream not in ("eos", "jobs") else None
            person = None if dice.random() < 0.1 else f"/DC=ch/CN=login{dice.randrange(60)}"
            yield Read(day, stream, site, NAMES[int(dice.random() ** 2 * len(NAMES))], person)


@dataclass
class Facts:
    reads: list
    copies: list

    def ranking(self, days, by, tiers=(), site=None, limit=None, per_month=False):
        """The rows of `cmspop top`, without `few_copies`."""
        whole = self._rows(days, by, tiers, site)
        used = [row for row in whole.values() if any(row[source] for source in (*STREAMS, "jobs"))]
        used.sort(key=lambda row: (-max(row[stream] or 0 for stream in STREAMS), -(row["jobs"] or 0), row[by]))
        if not per_month:
            return used[:limit]
        months = {f"{day:%Y-%m}": [each for each in days if each.month == day.month] for day in days}
        by_month = {month: self._rows(its_days, by, tiers, site) for month, its_days in months.items()}
        return [rows[row[by]] | {"month": month} for row in used[:limit] for month, rows in by_month.items()]

    def _rows(self, days, by, tiers, site):
        def group_of(fact):
            _, _, processed, tier = fact.dataset.split("/")
            groups = {"dataset": fact.dataset, "tier": tier, "campaign": processed.split("-")[0], "site": fact.site}
            return groups[by] if (not tiers or tier in tiers) and site in (None, fact.site) else None

        people, copies = defaultdict(list), defaultdict(list)
        for read in self.reads:
            if read.day in days:
                people[group_of(read), read.stream].append(read.person)
        for copy in self.copies:
            if copy.day == days[-1]:
                copies[group_of(copy)].append(copy)
        seen = {read.stream for read in self.reads if read.day in days and (read.site or not (site or by == "site"))}
        rows = {}
        for name in {group_of(read) for read in self.reads} - {None}:
            row = rows[name] = {by: name}
            for stream in STREAMS:
                row[stream] = len(people[name, stream]) if stream in seen else None
                row[f"{stream}_users"] = len(set(people[name, stream]) - {None}) if stream in seen else None
            row["jobs"] = len(people[name, "jobs"]) if "jobs" in seen else None
            row["bytes"] = sum(copy.bytes for copy in copies[name]) if self.copies else None
            row["copies"] = sum(copy.complete for copy in copies[name]) if self.copies else None
        return rows


def random_questions(dice, days, count):
    for number in range(count):
        first, last = sorted(dice.choices(range(len(days)), k=2))
        yield {
            "days": days[first : last + 1],
            "by": GROUPINGS[number % 4],
            "tiers": dice.sample(TIERS, dice.choice([0, 0, 1, 2])),
            "site": dice.choice([None, None, dice.choice(SITES)]),
            "limit": dice.choice([None, 2]),
            "per_month": dice.random() < 0.5,
        }


def ask_command(root, days, by="dataset", tiers=(), site=None, limit=None, per_month=False):
    flags = ["--root", root, "--date", f"{days[0]}-{days[-1]}", "--by", by, "--limit", limit or 0]
    flags += ["--tier", ",".join(tiers).lower()] * bool(tiers) + ["--per", "month"] * per_month
    return json.loads(invoke("top", "--json", *flags, *(["--site", site.lower()] if site else [])))


def without_mark(rows):
    return [{name: value for name, value in row.items() if name != "few_copies"} for row in rows]


def csv_rows(text):
    rows = csv.DictReader(io.StringIO(text))
    return without_mark(
        {name: int(cell) if cell.isdigit() else cell or None for name, cell in row.items()} for row in rows
    )


def publish_random_archive(root, seed):
    """Writes the raw records, and runs the three daily jobs on them."""
    dice, writer, facts = random.Random(seed), ArchiveWriter(Path(root)), Facts([], [])
    blocks = {
        name: Block(
            n,
            Dataset(n, name, DAYS[0], "Era", ("CMSSW_8",)),
            tuple(f"/store/mc/{n}/{k}.root" for k in range(3)),
            1000 + n,
        )
        for n, name in enumerate(NAMES, 1)
    }
    writer.dbs(list(blocks.values()))
    for day in DAYS:
        facts.reads += (reads := list(random_reads(dice, day)))
        accesses = defaultdict(list)
        for number, read in enumerate(reads):
            path = dice.choice(["", "/eos/cms", "root://host/"]) + dice.choice(blocks[read.dataset].files)
            user = read.person and read.person + f"/CN={dice.randrange(10**6)}" * dice.randrange(2)
            site = dice.choice([None, "unknown"]) if read.site == "UNKNOWN" else read.site
            accesses[read.stream] += [Access(path, site, user, str(number))] * (2 if read.stream == "crab" else 1)
        writer.aaa(day, [*accesses["aaa"], Access(blocks[NAMES[0]].files[0], SITES[0], "writer", is_write=True)])
        writer.cmssw_avro(day, [*accesses["cmssw"], Access("/store/user/own.root", SITES[0], "stranger")])
        writer.jobmonitoring(day, accesses["crab"])
        writer.eos(day, accesses["eos"], ["2017"])
        jobs = [{"DESIRED_CMSDataset": read.dataset} for read in reads if read.stream == "jobs"]
        writer.condor(day, [
            job | {"GlobalJobId": f"{day}#{n}", "Status": status, "RecordTime": midnight_ms(day), "KEvents": 2}
            for n, job in enumerate(jobs)
            for status in ("Running", "Completed")
        ])  # fmt: skip
        replicas = [Replica(block, "T1_US_FNAL_MSS", DAYS[0]) for block in blocks.values()]
        for name, block in blocks.items():
            for site in dice.sample(SITES, dice.randrange(4)):
                absent = dice.choice([0, 0, 1])
                replicas.append(Replica(block, site + "_Disk" * site.startswith("T1"), DAYS[0], absent_files=absent))
                facts.copies.append(Copy(day, site, name, (3 - absent) * block.file_bytes, not absent))
        writer.phedex(day, replicas)
    for command in ("aggregate", "phedex", "dbs-condor"):
        invoke(command, "--root", root, "--date", f"{DAYS[0]}-{DAYS[-1]}")
    return facts
