"""From raw records to the cold list, through the real pipelines. The other tests write the days by hand."""

import json
from dataclasses import replace
from datetime import date, timedelta

import pytest

from cmspop.days import midnight_ms
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Access, Block, Dataset, Replica
from cmspop.demo.part_files import write_monit
from tests.support.commands import invoke

pytestmark = pytest.mark.usefixtures("spark")
DAY, LONG_AGO = date(2026, 3, 31), date(2020, 1, 1)
USES = ["Idle", "Read", "Finished", "Queued", "Mixed", "Late", "Touched", "Accessed"]
BLOCKS = {
    use: Block(n, Dataset(n, f"/{use}/P/AOD", LONG_AGO), (f"/store/data/{n}/1.root", f"/store/data/{n}/2.root"), 50)
    for n, use in enumerate(USES, 1)
}


def write_jobs(writer, day, with_pileup):
    def report(status, hours, **fields):
        return {
            "Status": status,
            "GlobalJobId": f"{status}{hours}",
            "RecordTime": midnight_ms(day) + hours * 3_600_000,
        } | fields

    pileup = {"DESIRED_CMSPileups": "/Mixed/P/AOD"} if with_pileup else {}
    reports = [
        report("Completed", 1, DESIRED_CMSDataset="/Finished/P/AOD"),
        report("Idle", 1, DESIRED_CMSDataset="cms:/Queued/P/AOD"),
        report("Running", 1, **pileup),
        report("Completed", -7, CRAB_DataBlock=BLOCKS["Late"].name),
    ]
    writer.condor(day, reports)


def test_only_the_idle_dataset_is_cold_until_a_field_vanishes(tmp_path):
    (config := tmp_path / "settings.json").write_text(json.dumps({"root": str(tmp_path), "streams": ["aaa"]}))
    writer, eve = ArchiveWriter(tmp_path), DAY - timedelta(1)
    writer.dbs(list(BLOCKS.values()), DAY + timedelta(1))
    replicas = [
        Replica(block, "T2_DE_DESY", LONG_AGO, accessed=DAY if use == "Accessed" else None)
        for use, block in BLOCKS.items()
    ]
    fragment = replace(replicas[0], node="T2_US_MIT", created=DAY, absent_files=1)
    writer.rucio(DAY, [*replicas, fragment, replace(replicas[0], node="T1_US_FNAL_MSS")])
    writer.aaa(DAY, [Access(BLOCKS["Read"].files[0], "T2_DE_DESY")])
    write_jobs(writer, DAY, with_pileup=True)
    write_monit(
        writer.monit_folder("cms_rucio/raw/tracer", DAY), [{"eventType": "touch", "name": BLOCKS["Touched"].name}]
    )
    for command in ("aggregate", "phedex", "dbs-condor", "traces"):
        invoke(command, "--config", config, "--date", DAY)

    found = json.loads(invoke("cold", "--config", config, "--days", 1, "--json"))
    rows = {
        verdict: [(row["dataset"], row["bytes"], row["on_tape"], row["fragments"]) for row in found[verdict]]
        for verdict in ("cold", "recent")
    }
    assert rows == {"cold": [("/Idle/P/AOD", 100, True, [])], "recent": [("/Idle/P/AOD", 50, True, ["T2_US_MIT"])]}

    write_jobs(writer, eve, with_pileup=True)
    write_jobs(writer, DAY, with_pileup=False)
    invoke("dbs-condor", "--config", config, "--date", f"{eve}-{DAY}")
    assert f"jobs lack DESIRED_CMSPileups: {DAY}" in invoke("cold", "--config", config, "--days", 1, code=1)
