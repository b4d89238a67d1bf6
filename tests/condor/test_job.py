"""The DBS/HTCondor tables."""

import json
import random
import shutil
from collections import Counter, defaultdict

import polars as pl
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
def test_random_jobs_give_the_sums_of_the_reference(tmp_path, seven_buckets, seed):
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
        ([report("a"), report(None), *(report(str(n), "Running") for n in range(300))], "1 of 2 possible reads"),
        ([report("a", "Running")], "nothing was counted"),
    ],
)
def test_a_change_of_format_fails_the_day(tmp_path, reports, cause):
    assert cause in summarise(tmp_path, reports, code=65)
    assert not list(tmp_path.glob("cms/**/part-*"))


def test_not_a_number_a_scoped_name_and_a_later_update(tmp_path):
    job = {"DESIRED_CMSDataset": "/A/B/AOD", "KEvents": 1, "ExitCode": 0}
    reports = [
        report("plain", **job),
        report("odd", CpuEff=float("nan"), CoreHr=float("inf"), Campaign={"a": 1}, **job),
        report("scoped", **job | {"DESIRED_CMSDataset": "cms:/A/B/AOD"}),
        report("block", **job | {"DESIRED_CMSDataset": "/A/B/AOD#0123"}),
        report("updated", CRAB_PostJobLastUpdate=MIDNIGHT + 5, **job | {"ExitCode": 8021, "KEvents": 2}),
        report("updated", CRAB_PostJobLastUpdate=MIDNIGHT + 9, **job | {"ExitCode": 50664}),
    ]
    summarise(tmp_path, reports)
    rows = [(r["dataset"], r["ExitCode"], r["sum_evts"], r["sum_chr"]) for r in read_csv(folder(tmp_path, "dataset"))]
    assert rows == [("/A/B/AOD", "0", "4", "0"), ("/A/B/AOD", "50664", "1", "0")]


def test_every_report_is_a_sign_of_use(tmp_path, seven_buckets):
    dice, names = random.Random(5), [f"/P{n}/V-v1/AOD" for n in range(12)]
    reports, signs, jobs, giving = [], Counter(), Counter(), Counter()
    for number in range(500):
        status = dice.choice(["Completed", "Removed", "Running", "Idle", "Held"]) if number else None
        is_late = dice.random() < 0.2
        given = {field: dice.choice(names) for field in ("DESIRED_CMSDataset", "CRAB_DataBlock", "CMSPrimary")}
        given = {field: name for field, name in given.items() if dice.random() < 0.6}
        pileups = dice.sample(names, dice.randrange(3))
        parts = given.get("CMSPrimary", "/Unknown/Unknown/Unknown").split("/")[1:]
        fields = dict(
            zip(["CMSPrimaryPrimaryDataset", "CMSPrimaryProcessedDataset", "CMSPrimaryDataTier"], parts, strict=True)
        )
        for field, end in {"DESIRED_CMSDataset": "", "CRAB_DataBlock": "#0a-1b"}.items():
            fields[field] = given.get(field) and dice.choice(["", "cms:"]) + given[field] + end
        fields["DESIRED_CMSPileups"] = dice.choice([list, ",".join, json.dumps])([f"cms:{name}" for name in pileups])
        reports.append(report(str(number), status, -7 * 3600 if is_late else 100, **fields))

        signs.update([*((name, "input") for name in set(given.values())), *((name, "pileup") for name in pileups)])
        giving.update([*given, *["DESIRED_CMSPileups"] * bool(pileups)])
        if status in ("Completed", "Removed") and not is_late:
            jobs.update([(given.get("DESIRED_CMSDataset"), "input"), *((name, "pileup") for name in pileups)])
    summarise(tmp_path, reports)
    found = pl.read_parquet(folder(tmp_path, "dataset") / "_signs.parquet")
    assert found.schema == {"dataset": pl.String, "role": pl.String, "reports": pl.Int64, "jobs": pl.Int64}
    assert found.rows() == sorted((*key, count, jobs[key]) for key, count in signs.items())
    assert read_summary(folder(tmp_path, "dataset"))["streams"]["condor"]["records_with"] == giving
