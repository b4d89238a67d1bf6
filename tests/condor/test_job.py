"""The DBS/HTCondor tables."""

import json
import random
import shutil
from collections import defaultdict

import pytest

from cmspop.demo.archive_writer import ArchiveWriter
from tests.support.archives import BLOCKS, DAY, JETS, MUON, read_csv, read_summary
from tests.support.commands import invoke

pytestmark = pytest.mark.usefixtures("spark")
MIDNIGHT = 1485907200
SHARED = ["user", "ExitCode", "Type", "TaskType"]


def summarise(root, reports, code=0):
    writer = ArchiveWriter(root)
    writer.dbs(BLOCKS)
    writer.condor(DAY, reports)
    return invoke("dbs-condor", "--root", root, "--date", DAY, code=code)


def folder(root, table):
    return root / "cms/dbs_condor" / table / "2017/02/01"


def report(job, status="Completed", seconds=100, **fields):
    return {"GlobalJobId": job, "Status": status, "RecordTime": (MIDNIGHT + seconds) * 1000} | fields


def test_each_finished_job_counts_once_by_its_latest_report(tmp_path):
    job = {"DESIRED_CMSDataset": MUON.name, "CRAB_UserHN": "alogin", "Type": "analysis", "TaskType": "Analysis"}
    pileup = "/MinBias/Premix-v1/GEN-SIM"
    summarise(
        tmp_path,
        [
            report("a", "Running", 10, KEvents=1, **job),
            report("a", seconds=20, KEvents=2, CoreHr=1, ExitCode=1, **job),
            report("a", KEvents="3.5", CoreHr=1, ExitCode="0", DESIRED_CMSPileups=f"{pileup},{JETS.name}", **job)
            | {"RecordTime": MIDNIGHT + 30},
            report(
                "b", "Removed", -6 * 3600, KEvents=0.5, CoreHr="1", ExitCode=0.0, DESIRED_CMSPileups=[pileup], **job
            ),
            report("old", seconds=-6 * 3600 - 1, KEvents=99, **job),
            report("idle", "Idle", CMSGroups=["/cms"], DESIRED_CMSPileups="/Never/Read/RAW"),
            report("bare", CoreHr=2, CMS_extendedJobType="GEN,SIM"),
        ],
    )
    assert (folder(tmp_path, "dataset") / "part-00000.csv").read_text().splitlines() == [
        "dataset,user,ExitCode,Type,TaskType,rec_time,sum_evts,sum_chr,date,rate,tier",
        f"{MUON.name},alogin,0,analysis,Analysis,1485907230000,4,2,20170201,2,MINIAOD",
        "UNKNOWN,,,,,1485907300000,0,2,20170201,-1,UNKNOWN",
    ]
    keys = {"era": "Run2016C", "release": "CMSSW_8_0_20"}
    for table, key in keys.items():
        assert [row[table] for row in read_csv(folder(tmp_path, table))] == [key, "UNKNOWN"]
    assert [row["task_type"] for row in read_csv(folder(tmp_path, "task_type"))] == ["Analysis", "GEN,SIM"]
    assert {row["dataset"]: row["jobs"] for row in read_csv(folder(tmp_path, "pileup"))} == {
        pileup: "2",
        JETS.name: "1",
    }
    counts = read_summary(folder(tmp_path, "dataset"))["streams"]["condor"]
    assert (counts["records"], counts["counted"], counts["duplicate"]) == (7, 3, 1)
    assert counts["not_a_read_by_reason"] == {"replayed": 1, "unfinished": 2}
    assert counts["counted_with"] == {"dataset": 2, "events": 2, "pileup": 2}

    def state():
        return json.loads(invoke("status", "--root", tmp_path, "--date", DAY, "--dag", "cms_dbs_condor", "--json"))[0]

    assert state()["state"] == "done"
    shutil.rmtree(folder(tmp_path, "era"))
    assert state()["state"] == "ready"


@pytest.mark.parametrize("seed", [1, 2])
def test_random_jobs_give_the_sums_of_the_reference(tmp_path, seed):
    dice = random.Random(seed)
    choices = {
        "DESIRED_CMSDataset": [MUON.name, JETS.name, "/Not/In/DBS", None],
        "Campaign": ["Summer", "crab_alogin", None],
        "CRAB_UserHN": ["alogin", None],
        "ExitCode": [0, 8021, None],
        "Type": ["analysis", "production"],
        "TaskType": ["Analysis", "DIGI", None],
        "CMS_extendedJobType": ["GEN,SIM", "UNKNOWN", None],
        "KEvents": [0.125, 7, None],
        "CoreHr": [0.5, 0, None],
    }
    reports, latest = [], {}
    for second in dice.sample(range(80_000), 600):
        name, status = f"job{dice.randrange(200)}", dice.choice(["Completed", "Removed", "Running", "Held"])
        facts = {field: dice.choice(options) for field, options in choices.items()}
        spelled = {field: dice.choice([value, str(value)]) for field, value in facts.items() if value is not None}
        reports.append(report(name, status, second, **spelled))
        if status in ("Completed", "Removed") and second >= latest.get(name, (0,))[0]:
            latest[name] = (second, facts)
    summarise(tmp_path, reports)

    key_of = {
        "dataset": lambda job: job["DESIRED_CMSDataset"],
        "campaign": lambda job: job["Campaign"],
        "era": lambda job: job["DESIRED_CMSDataset"] == MUON.name and "Run2016C",
        "release": lambda job: job["DESIRED_CMSDataset"] == MUON.name and "CMSSW_8_0_20",
        "task_type": lambda job: "GEN,SIM" if job["CMS_extendedJobType"] == "GEN,SIM" else job["TaskType"],
    }
    for table, key in key_of.items():
        groups = defaultdict(list)
        for second, job in latest.values():
            shared = ("" if job[field] is None else str(job[field]) for field in ("CRAB_UserHN", *SHARED[1:]))
            groups[key(job) or "UNKNOWN", *shared].append((second, job["KEvents"] or 0, job["CoreHr"] or 0))
        expected = {}
        for group, jobs in groups.items():
            seconds, events, hours = zip(*jobs, strict=True)
            rate = sum(events) / sum(hours) if sum(events) and sum(hours) else -1
            expected[group] = [(MIDNIGHT + max(seconds)) * 1000, sum(events), sum(hours), pytest.approx(rate)]
        assert {
            (row[table], *map(row.get, SHARED)): [float(row[n]) for n in ("rec_time", "sum_evts", "sum_chr", "rate")]
            for row in read_csv(folder(tmp_path, table))
        } == expected


@pytest.mark.parametrize(
    ("reports", "cause"),
    [
        ([report("a"), {"JobStatus": 4}], "lack the field Status"),
        ([report("a"), report(None)], "lack the field GlobalJobId"),
        ([report("a", "Running")], "nothing was counted"),
    ],
)
def test_a_change_of_format_fails_the_day(tmp_path, reports, cause):
    assert cause in summarise(tmp_path, reports, code=65)
    assert not list(tmp_path.glob("cms/**/part-*"))
