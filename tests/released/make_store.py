"""Write store.tar.xz with the release, commit 37e42f5. Run it with the Python of a checkout of that commit:

    RELEASE/.venv/bin/python tests/released/make_store.py

The store is an archive because git keeps neither empty folders nor modification times, and the release uses both.
"""

import json
import shutil
import tarfile
from datetime import date, timedelta
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from cmspop.cli import main
from cmspop.days import midnight_ms
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Access, Block, Dataset, Replica
from cmspop.demo.production_tasks import write_source
from cmspop.reports.cold import publish_cold
from cmspop.reports.scrutiny_job import publish_scrutiny
from cmspop.settings import Settings, load_settings
from cmspop.spark.session import spark_session

STORE = Path("/tmp/cmspop-store")
DAYS_2017 = [date(2017, 2, 1), date(2017, 2, 2)]
DAYS_2026 = [date(2026, 3, 28) + timedelta(n) for n in range(5)]  # The last one has a damaged AAA part.

MADE = (date(2016, 1, 1), "Run2016", ("CMSSW_8_0_20",))
MUON = Block(1, Dataset(1, "/SingleMuon/Run2016C-v1/MINIAOD", *MADE), ("/store/muon/1.root", "/store/muon/2.root"))
JETS = Block(2, Dataset(2, "/JetHT/Run2016F-v2/AOD", *MADE), ("/store/jets/1.root",), file_bytes=3_000_000_000)
REPLICAS = [
    Replica(block, node, date(2016, 5, 1))
    for block, nodes in [(MUON, ["T1_US_FNAL_Disk", "T2_DE_DESY"]), (JETS, ["T2_DE_DESY", "T1_US_FNAL_MSS"])]
    for node in nodes
]
# Every day, in every stream. Nobody reads JETS.
READS = [Access(MUON.files[0], "T2_IT_Pisa", f"/DC=org/DC=example/CN=user{n}", job=str(n), cpu=1.5) for n in range(2)]


def cmspop(root, *arguments, fails=False):
    done = CliRunner().invoke(main, [*map(str, arguments), "--config", f"{root}/settings.json"])
    assert bool(done.exit_code) == fails, (arguments, done.output, done.exception)


def new_root(name, **settings):
    (root := STORE / name).mkdir()
    (root / "settings.json").write_text(json.dumps({"root": str(root), **settings}))
    return root


def job_reports(day):
    job = {"Type": "analysis", "TaskType": "Analysis", "CRAB_UserHN": "user0", "DESIRED_CMSDataset": MUON.dataset.name}
    end = {"Status": "Completed", "RecordTime": midnight_ms(day) + 3_600_000, "ExitCode": 0, "KEvents": 10, "CoreHr": 1}
    return [job | end | {"GlobalJobId": f"schedd#{day}.{n}"} for n in range(2)]


def run_pipelines(root, days, fails=False):
    span = f"{days[0]:%Y%m%d}-{days[-1]:%Y%m%d}"
    cmspop(root, "aggregate", "--date", span, fails=fails)
    cmspop(root, "phedex", "--date", span)
    cmspop(root, "dbs-condor", "--date", span)


def send(root, day, *options, fails=False):
    cmspop(root, "monit", "--hdir", f"{root}/cms/cms-popularity/agg/{day:%Y/%m/%d}", *options, fails=fails)


def make_2017():
    """Sent by hand, to a file. The second day's sending was cut short."""
    writer = ArchiveWriter(root := new_root("2017"))
    writer.dbs([MUON, JETS])
    for day in DAYS_2017:
        writer.aaa(day, READS)
        writer.eos(day, READS, ["2017"])
        writer.cmssw_avro(day, READS)
        writer.jobmonitoring(day, READS)
        writer.phedex(day, REPLICAS)
        writer.condor(day, job_reports(day))
    run_pipelines(root, DAYS_2017)
    send(root, DAYS_2017[0], "--amq", f"file://{root}/monit.jsonl")
    with mock.patch("cmspop.monit.delivery._append", side_effect=OSError("disk full")):
        send(root, DAYS_2017[1], "--amq", f"file://{root}/monit.jsonl", fails=True)


def make_2026():
    root = new_root(
        "2026",
        retired={"crab": "2022-01-31"},
        credentials=f"{STORE}/2026/broker.json",
        reports={"cold_days": 3},
        outputs={"max_files": 3},
        tasks={"target": f"{STORE}/2026/tasks.jsonl"},
    )
    login = {"username": "cms", "password": "none", "producer": "cms-popagg", "topic": "/topic/cms.popagg"}
    (root / "broker.json").write_text(json.dumps(login | {"host_and_ports": "a:1,b:1"}))
    writer = ArchiveWriter(root)
    writer.dbs([MUON, JETS], DAYS_2026[-1] + timedelta(1))
    for day in DAYS_2026:
        writer.aaa(day, READS)
        writer.eos(day, READS, ["2020"])
        writer.cmssw_json(day, READS)
        writer.rucio(day, REPLICAS)
        writer.condor(day, job_reports(day))
    damaged = writer.monit_folder("xrootd/enr/gled", DAYS_2026[-1]) / "part-00001.json.gz"
    damaged.write_bytes(damaged.read_bytes()[:60])
    run_pipelines(root, DAYS_2026, fails=True)
    with mock.patch("cmspop.monit.delivery.Broker"):  # It confirms every batch, and connects to nothing.
        for day in DAYS_2026[:-1]:
            send(root, day)

    cmspop(root, "fetch-phedex", "--date", "20260331")
    cmspop(root, "merge-phedex", "--dates", "20260328-20260331")
    settings = load_settings(f"{root}/settings.json")
    publish_scrutiny(settings, date(2026, 3, 31))
    assert not publish_cold(settings, date(2026, 3, 31)).refusal
    for plot in root.glob("cms/cms-popularity/reports/scrutiny/*/*.p??"):
        plot.unlink()  # They would be most of the store.
    return root


def add_outputs_and_tasks(root):
    (job := STORE / "job").mkdir()
    for number in range(5):
        (job / f"out_{number}.root").write_text(f"the content of out_{number}.root\n")
    for workflow in (7, 8):
        cmspop(root, "outputs", "put", job, "--workflow", workflow, "--stage", 1, "--output-pattern", "*.root")
    cmspop(root, "outputs", "finish", "--workflow", 8)
    write_source(job / "production.db", DAYS_2026[:1])
    cmspop(root, "tasks", "sync", "--source", f"sqlite:///{job}/production.db", "--date", DAYS_2026[0])
    shutil.rmtree(job)


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    STORE.mkdir()
    try:
        with spark_session(Settings(root=str(STORE), master="local[1]"), "store"):
            make_2017()
            add_outputs_and_tasks(make_2026())
        with tarfile.open(Path(__file__).with_name("store.tar.xz"), "w:xz") as archive:
            archive.add(STORE, ".", filter=without_owner)
    finally:
        shutil.rmtree(STORE)
