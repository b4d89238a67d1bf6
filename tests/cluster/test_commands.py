"""The commands on a Kerberized HDFS, whose archive belongs to another account."""

import csv
import json
import subprocess
import sys
from contextlib import contextmanager
from datetime import date, timedelta

import pytest

from cmspop.days import midnight_ms
from cmspop.demo.model import Replica
from tests.servers.hadoop import ARCHIVIST
from tests.support.archives import (
    DAY,
    FILE,
    JETS,
    JETS_BLOCK,
    MUON,
    REPLICAS,
    output,
    read_csv,
    read_rows,
    small_archive,
    small_archive_rows,
)
from tests.support.commands import cmspop, refusal

pytestmark = pytest.mark.services
NEXT_DAY = DAY + timedelta(1)
BOTH_DAYS = f"{DAY}-{NEXT_DAY}"
DBS = "project/awg/cms/CMS_DBS3_PROD_GLOBAL/current"
MONIT = "project/monitoring/archive"


@pytest.fixture
def root(hdfs, tmp_path):
    """Two days. On each, every stream reads MUON three times and a job reads 2,000 of its events. Nobody reads JETS."""
    for day in (DAY, NEXT_DAY):
        job = {"GlobalJobId": str(day), "Status": "Completed", "RecordTime": midnight_ms(day) + 1000, "KEvents": 2}
        writer = small_archive(tmp_path / "archive", day, reads=3)
        writer.condor(day, [job | {"DESIRED_CMSDataset": MUON.name}])
        writer.phedex(day, [*REPLICAS, Replica(JETS_BLOCK, "T2_DE_DESY", date(2016, 5, 1))])
    hdfs.put(tmp_path / "archive", root := hdfs.new_folder(ARCHIVIST))
    hdfs.dfs("-chmod", "1777", root, account=ARCHIVIST)
    return root


def statuses(hdfs, root, *flags):
    said = cmspop("status", "--root", root, "--date", BOTH_DAYS, "--json", *flags, env=hdfs.environment).stdout
    return [(day["state"], day["reason"]) for day in json.loads(said)]


def popularity(hdfs, root):
    return statuses(hdfs, root, "--dag", "cms_popularity")


@contextmanager
def busy_machine():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as load:
        try:
            yield
        finally:
            load.kill()


def test_twenty_commands_in_a_row_on_a_busy_machine(hdfs, root, tmp_path):
    sent, fetched = tmp_path / "sent.jsonl", tmp_path / "fetched"
    commands = [
        *([job, "--date", BOTH_DAYS] for job in ("aggregate", "phedex", "dbs-condor")),
        ["monit", "--hdir", f"{root}/cms/cms-popularity/agg/{DAY:%Y/%m/%d}", "--amq", sent.as_uri()],
        ["cold", "--date", NEXT_DAY, "--days", 2, "--fout", f"{root}/cold"],
    ]
    repeatable = [["fetch-phedex", "--date", NEXT_DAY, "--idir", fetched], ["status", "--date", BOTH_DAYS]]
    with busy_machine():
        for command in [*commands, *repeatable * 10][:20]:
            cmspop(*command, "--root", root, env=hdfs.environment | {"HOME": str(tmp_path)})

    copy = hdfs.get(root, tmp_path / "copy")
    for day in (DAY, NEXT_DAY):
        assert read_rows(output(copy, day)) == small_archive_rows(3)
        [jobs] = read_csv(copy / f"cms/dbs_condor/dataset/{day:%Y/%m/%d}")
        assert (jobs["dataset"], jobs["sum_evts"]) == (MUON.name, "2")
        [replicas] = fetched.glob(f"{day:%Y%m%d}/part-*")
        assert f"{day:%Y%m%d},T2_DE_DESY,{MUON.name},200,20160501," in replicas.read_text()
    documents = [json.loads(line) for line in sent.read_text().splitlines()]
    assert [document["nacc"] for document in documents] == [3] * len(small_archive_rows())
    cold = csv.DictReader((copy / "cold/cold.csv").read_text().splitlines())
    assert [(row["dataset"], row["bytes"]) for row in cold] == [(JETS.name, "7")]
    assert [state for state, _ in statuses(hdfs, root)] == ["done", "unsent", *["done"] * 4]


def test_a_day_waits_for_a_plain_part_that_is_still_open(hdfs, root):
    folder = f"{root}/{MONIT}/xrootd/enr/gled/{DAY:%Y/%m/%d}"
    record = json.dumps({"data": {"file_lfn": FILE}}) + "\n"
    with hdfs.writing(f"{folder}/part-00002.json", record, record):
        reason = f"aaa: {folder} is still being written (part-00002.json)"
        assert popularity(hdfs, root) == [("waiting", reason), ("ready", "")]
        assert "still being written" in refusal("aggregate", "--root", root, "--date", DAY, env=hdfs.environment)
    assert popularity(hdfs, root) == [("ready", "")] * 2


def test_days_wait_for_a_dump_that_others_cannot_read_yet(hdfs, root):
    hdfs.dfs("-chmod", "-R", "o-rx", f"{root}/{DBS}", account=ARCHIVIST)
    days = popularity(hdfs, root)
    assert [(state, "cannot be read yet" in reason) for state, reason in days] == [("waiting", True)] * 2
    hdfs.dfs("-chmod", "-R", "o+rx", f"{root}/{DBS}", account=ARCHIVIST)
    assert popularity(hdfs, root) == [("ready", "")] * 2


def test_an_unreadable_day_of_eos_hides_no_other(hdfs, root):
    hdfs.dfs("-chmod", "o-rx", folder := f"{root}/{MONIT}/eos/logs/reports/cms/{DAY:%Y/%m/%d}", account=ARCHIVIST)
    assert popularity(hdfs, root) == [("failed", f"{folder}: Permission denied"), ("ready", "")]


def test_safe_mode_is_reported_for_the_write_that_failed(hdfs, root):
    with hdfs.safe_mode():
        said = refusal("phedex", "--root", root, "--date", DAY, env=hdfs.environment)
    assert "HDFS is in safe mode and refuses changes" in said
    assert f"{root}/cms/phedex/2017/02/" in said
    assert "_claim" in said  # The first file that a run writes.
