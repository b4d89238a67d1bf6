"""A small made-up experiment: its datasets, their copies, and who reads them each day."""

import random
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from cmspop.days import ONE_DAY, midnight_ms
from cmspop.demo.model import Access, Block, Dataset, Replica

SITES = ("T2_CH_CERN", "T1_US_FNAL", "T1_DE_KIT", "T2_DE_DESY", "T2_IT_Pisa", "T2_UK_London_IC", "T2_US_MIT")
_PRIMARY = ("SingleMuon", "JetHT", "DoubleEG", "MET", "Tau", "TTJets", "WJetsToLNu", "DYJetsToLL", "QCD_HT700", "ZZ")
_TIERS = ("MINIAOD", "AOD", "NANOAOD", "RAW")
_PREFIXES = ("", "", "/", "/eos/cms", "root://xrootd.example.org/")
_TASK_TYPES = ("GEN,SIM", "DIGI_premix,RECO", "MINIAOD", "NANOAOD")


class World:
    def __init__(self, last_day: date) -> None:
        dice = random.Random(1)
        names = [
            f"/{primary}/Run{2016 if last_day.year < 2020 else 2024}{run}-v1/{tier}"
            for tier in _TIERS
            for run in "BC"
            for primary in _PRIMARY
        ]
        self.pileup = "/Neutrino_E-10_gun/Premix-v1/GEN-SIM-DIGI-RAW"
        self.blocks: list[Block] = []
        self.replicas: list[Replica] = []
        for number, name in enumerate([*names, self.pileup], 1):
            created = last_day - dice.randrange(40, 700) * ONE_DAY
            _, primary, processed, tier = name.split("/")
            dataset = Dataset(number, name, created, processed.partition("-")[0], (f"CMSSW_8_0_{number % 3 + 20}",))
            nodes = [site + "_Disk" * site.startswith("T1") for site in dice.sample(SITES, dice.randint(1, 3))]
            nodes += ["T1_US_FNAL_MSS"] * (number % 5 > 0)
            for part in range(2):
                files = tuple(f"/store/data/{dataset.era}/{primary}/{tier}/v1/{part}/{n:04}.root" for n in range(5))
                self.blocks.append(block := Block(number * 2 + part, dataset, files, dice.randrange(1, 20) * 10**12))
                self.replicas += [Replica(block, node, created, (18, 42)[number % 2]) for node in nodes]
        # Interest falls off along the list. The streams see its second half now and then, or never.
        self._read = self.blocks[:80]
        self._weights = [1 / (rank + 2) for rank in range(len(self._read))]
        self._seldom_read = self.blocks[80:104:2]
        # Each of these would look cold to the streams, and is kept off the list for a reason of its own.
        self._traced, self._queued, accessed, arrived = self.blocks[104:112:2]
        self.replicas = [
            replace(replica, accessed=last_day - 2 * ONE_DAY) if replica.block == accessed else replica
            for replica in self.replicas
        ]
        self.replicas.append(Replica(arrived, "T2_FR_GRIF", last_day - 2 * ONE_DAY, absent_files=4))

    def replicas_on(self, day: date) -> list[Replica]:
        return [
            replace(replica, accessed=replica.accessed and min(replica.accessed, day))
            for replica in self.replicas
            if replica.created <= day
        ]

    def accesses(self, stream: str, day: date) -> Iterator[Access]:
        dice = random.Random(f"{stream} {day}")
        blocks = dice.choices(self._read, self._weights, k=dice.randrange(1500, 2500))
        blocks += [block for block in self._seldom_read if stream == "cmssw" and dice.random() < 0.12]
        for number, block in enumerate(blocks):
            person = dice.randrange(40)
            own_file = dice.random() < 0.15
            path = f"/store/user/user{person}/tree_{number}.root" if own_file else dice.choice(block.files)
            dn = f"/DC=org/DC=example/CN=user{person}" + f"/CN={dice.randrange(10**9)}" * dice.randrange(3)
            access = Access(dice.choice(_PREFIXES) + path, dice.choice(SITES), dn)
            if stream == "crab":
                access = replace(access, user=str(1000 + person), job=str(number), cpu=dice.randrange(40_000) / 4)
                yield from [access] * dice.choice([1, 1, 1, 2])
            else:
                yield replace(access, is_write=stream != "cmssw" and own_file and number % 2 == 0)

    def traces(self, day: date) -> Iterator[dict[str, object]]:
        dice = random.Random(f"traces {day}")
        for number, block in enumerate([*dice.choices(self._read, self._weights, k=200), self._traced]):
            named = {"filename": dice.choice(block.files)} if number % 2 else {"dataset": block.name}
            event = "get_sm" if number % 2 else "touch"
            yield {"eventType": event, "scope": "cms", "remoteSite": dice.choice(SITES), "uuid": number} | named

    def job_reports(self, day: date) -> Iterator[dict[str, object]]:
        dice = random.Random(f"condor {day}")
        queued = {"GlobalJobId": "schedd#queued", "DESIRED_CMSDataset": self._queued.dataset.name}
        yield queued | {"Status": "Idle", "RecordTime": midnight_ms(day)}
        for number, block in enumerate(dice.choices(self._read, self._weights, k=60)):
            job: dict[str, object] = {"GlobalJobId": f"schedd#{day}.{number}", "DESIRED_CMSDataset": block.dataset.name}
            if number % 4:
                job |= {"Type": "analysis", "TaskType": "Analysis", "CRAB_UserHN": f"user{number % 9}"}
            else:
                job |= {"Type": "production", "TaskType": "Processing", "Campaign": f"Summer{day:%y}"}
                job |= {"CMS_extendedJobType": dice.choice(_TASK_TYPES), "DESIRED_CMSPileups": self.pileup}
            started = midnight_ms(day) + dice.randrange(80_000_000)
            yield job | {"Status": "Running", "RecordTime": started}
            results = {"ExitCode": dice.choice([0, 0, 0, 8021]), "KEvents": dice.randrange(80) / 8, "CoreHr": 1.5}
            yield job | results | {"Status": "Completed", "RecordTime": started + 720_000}
