"""Small grids with rules. The replica day is made by the real job, from dumps; the other days are written directly."""

import csv
import re
from collections import defaultdict
from datetime import date, timedelta
from itertools import count

from cmspop.days import days_ending
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Block, Dataset, Replica
from cmspop.demo.rule_writer import Rule
from tests.reports.outputs import Outputs
from tests.support.commands import invoke

DAY, DAYS, OLD = date(2026, 3, 31), 5, date(2024, 1, 1)
FIRST = DAY - timedelta(DAYS - 1)
PISA, DESY, FNAL = DISKS = ("T2_IT_Pisa", "T2_DE_DESY", "T1_US_FNAL_Disk")
TAPE, OTHER_TAPE = "T1_US_FNAL_Tape", "T0_CH_CERN_Tape"


def name_of(word):
    return f"/{word}/Run2023-v1/AOD"


def read_table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def updated_rules(folder):
    return re.findall(
        r"^rucio rule update ([0-9a-f]{32}) --lifetime 1209600\b", (folder / "rules.sh").read_text(), re.M
    )


class World:
    def __init__(self, root):
        self.root, self.writer, self.outputs = root, ArchiveWriter(root), Outputs(root)
        self.blocks, self.replicas, self.rules, self.reads = [], [], [], defaultdict(list)
        self._numbers = count(1)

    def dataset(self, word, size=100, blocks=2, tape=TAPE):
        """Its blocks, each with two files of `size` bytes. By default a rule keeps them on tape."""
        dataset = Dataset(next(self._numbers), name_of(word), OLD)
        made = [
            Block(next(self._numbers), dataset, (f"/store/{word}/{n}/a", f"/store/{word}/{n}/b"), size)
            for n in range(blocks)
        ]
        self.blocks += made
        if tape:
            self.rule(self.copy(made, tape), "wmcore_output")
        return made

    def copy(self, blocks, node=PISA, created=OLD, **facts):
        made = [Replica(block, node, created, **facts) for block in blocks]
        self.replicas += made
        return made

    def rule(self, replicas, account="ann", created=OLD, **facts):
        self.rules.append(rule := Rule(next(self._numbers), account, tuple(replicas), created, **facts))
        return rule

    def read(self, word, day):
        self.reads[day].append(("cmssw", name_of(word), 1))

    def dump(self, day=DAY):
        self.writer.rucio(day, self.replicas, self.rules)
        self.writer.dbs(self.blocks, day + timedelta(1))
        return self.writer.sqoop_folder(f"rucio/{day}")

    def run(self, day=DAY, watched=DAYS):
        invoke("phedex", "--root", self.root, "--date", day)
        for each in {*days_ending(DAY, watched), *self.reads}:
            self.outputs.accesses(each, self.reads[each])
            self.outputs.jobs(each)

    def publish(self):
        self.dump()
        self.run()

    def free(self, site=PISA, *options, target="1PB", code=0):
        """What it printed, and the plan's folder."""
        folder = self.root / "plans" / site
        arguments = ["--root", self.root, "--days", DAYS, "--target", target, "--fout", folder, *options]
        return invoke("free", site, *arguments, code=code), folder
