"""What users stored with the release, commit 37e42f5, opens whole from a copy under another root.

make_store.py wrote store.tar.xz with the release's own code, and says what is in it. The store has two roots, `2017`
and `2026`. In both, two users and two jobs read MUON every day, and nobody reads JETS.
"""

import csv
import gzip
import json
import os
import tarfile
from datetime import date
from pathlib import Path

import pytest

import cmspop
from cmspop.reports.layout import COLD, SCRUTINY
from cmspop.settings import load_settings
from tests.outputs.support import content_of, folders_in, make_files
from tests.support.commands import invoke

WRITTEN_AT = "/tmp/cmspop-store"
MUON, JETS = "/SingleMuon/Run2016C-v1/MINIAOD", "/JetHT/Run2016F-v2/AOD"
GB = 10**9


class Root:
    def __init__(self, path):
        self.path, self.config = path, path / "settings.json"
        self.config.write_text(self.config.read_text().replace(f"{WRITTEN_AT}/{path.name}", str(path)))

    def run(self, *arguments, code=0):
        return invoke(*arguments, "--config", self.config, code=code)

    def statuses(self, days, dag):
        return json.loads(self.run("status", "--date", days, "--dag", dag, "--json"))

    def states(self, days, dag):
        return [status["state"] for status in self.statuses(days, dag)]


@pytest.fixture(params=["times kept", "times lost"])
def store(request, tmp_path):
    """Copied as by `rsync -a`, and as by `cp -r`."""
    with tarfile.open(Path(__file__).with_name("store.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="tar")  # The release left links to the old root in its cache.
    if request.param == "times lost":
        for path in tmp_path.rglob("*"):
            os.utime(path, follow_symlinks=False)
    return tmp_path


@pytest.fixture
def past(store):
    return Root(store / "2017")


@pytest.fixture
def present(store):
    return Root(store / "2026")


def test_published_days_are_done(past, present):
    assert present.states("20260328-20260331", "cms_popularity") == ["done"] * 4
    for dag in ("cms_phedex", "cms_dbs_condor"):
        assert past.states("20170201-20170202", dag) == ["done"] * 2
        assert present.states("20260328-20260401", dag) == ["done"] * 5


def test_a_day_keeps_its_counts_and_how_far_it_was_sent(past):
    sent, cut_short = past.statuses("20170201-20170202", "cms_popularity")
    assert (sent["state"], cut_short["state"]) == ("done", "unsent")
    assert sent["rows"] == 5  # One for each stream, but EOS has one for each of the two sites with a copy.
    assert {stream: counts["counted"] for stream, counts in sent["counts"].items()} == dict.fromkeys(
        ["aaa", "cmssw", "crab", "eos"], 2
    )


def test_a_part_that_arrives_later_makes_a_day_stale(present):
    folder = present.path / "project/monitoring/archive/xrootd/enr/gled/2026/03/30"
    (folder / "part-00002.json.gz").write_bytes(gzip.compress(b'{"data": {"file_lfn": "/store/jets/1.root"}}\n'))
    assert present.states("20260329-20260331", "cms_popularity") == ["done", "stale", "done"]


@pytest.mark.parametrize("brokers", ["a:1,b:1", "b:1,a:1"])
def test_a_day_that_was_sent_is_not_sent_again(present, monkeypatch, brokers):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("it tried to reach the broker"))
    credentials = present.path / "broker.json"
    credentials.write_text(credentials.read_text().replace("a:1,b:1", brokers))
    assert present.states("20260331", "cms_popularity") == ["done"]
    assert "already sent" in present.run("monit", "--hdir", present.path / "cms/cms-popularity/agg/2026/03/31")


def test_a_failure_is_still_known(present):
    (failed,) = present.statuses("20260401", "cms_popularity")
    assert failed["state"] == "failed"
    assert "part-00001.json.gz is truncated" in failed["reason"]


def test_the_yearly_merge_gives_the_same_table(present):
    merged = present.path / "cms/phedex_yearly/phedex_20260328_20260331.csv.gz"
    released = gzip.decompress(merged.read_bytes())
    assert f"T2_DE_DESY,{JETS},20160501,-1,20260328,20260331,{3 * GB},{3 * GB},4\n".encode() in released
    for fetch_first in (False, True):
        merged.unlink()
        if fetch_first:
            present.run("fetch-phedex", "--date", "20260331")
        present.run("merge-phedex", "--dates", "20260328-20260331")
        assert gzip.decompress(merged.read_bytes()) == released


def test_its_days_are_ranked_and_loaded_and_their_people_are_unknown(present):
    [row] = json.loads(present.run("top", "--date", "20260328-20260331", "--json"))["rows"]
    assert (row["dataset"], row["eos"], row["eos_users"], row["jobs"]) == (MUON, 2 * 4, None, None)
    reads = cmspop.load("reads", "20260328", "20260331", load_settings(str(present.config)))
    assert reads.filter(stream="eos")["accesses"].to_list() == [2] * 4


def test_the_weekly_reports_load(present):
    """The web page is their only reader, so this goes through the functions that it calls."""
    settings = load_settings(str(present.config))
    cold, scrutiny = COLD.newest(settings), SCRUTINY.newest(settings)
    assert (cold.day, cold.bytes, [row.dataset for row in cold.largest]) == (date(2026, 3, 31), 3 * GB, [JETS])
    # In four days, eight jobs read 10,000 events each: four times MUON's 20,000. It has two copies of 4 GB.
    bars = [{name: size for name, size in window.bars.items() if size} for window in scrutiny.windows]
    assert bars == [{"0-old": 3 * GB, "4": 8 * GB}] * 3


def test_the_days_give_the_same_cold_list_again(present, tmp_path):
    present.run("cold", "--date", "2026-03-31", "--fout", tmp_path / "cold")
    (released,) = read_csv(present.path / "cms/cms-popularity/reports/cold/2026-03-31/cold.csv")
    (row,) = read_csv(tmp_path / "cold/cold.csv")
    assert (row["dataset"], int(row["bytes"]), row["on_tape"]) == (JETS, 3 * GB, "yes")
    assert row.items() >= released.items()
    assert "2026-04-01" in present.run("explain", MUON)  # Its last read, by the jobs of the day that failed.


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_numbered_outputs_are_listed_and_continued(present, tmp_path):
    def listing(workflow):
        found = json.loads(present.run("outputs", "list", "--workflow", workflow, "--json"))
        return [(dataset["number"], dataset["files"], dataset["complete"]) for dataset in found]

    assert listing(7) == [(1, 3, False), (2, 2, False)]
    assert listing(8) == [(1, 3, True), (2, 2, True)]
    names = [f"out_{number}.root" for number in range(7)]
    put = ("outputs", "put", make_files(tmp_path / "job", names[4:]), "--stage", 1, "--output-pattern", "*.root")
    assert "is finished" in present.run(*put, "--workflow", 8, code=65)
    present.run(*put, "--workflow", 7)
    series = present.path / "cms/outputs/7/1/1"
    assert folders_in(series) == {1: names[:3], 2: names[3:6], 3: names[6:]}
    assert all(path.read_bytes() == content_of(path.name) for path in series.glob("*/*.root"))
    present.run("outputs", "finish", "--workflow", 7)
    assert listing(7) == [(1, 3, True), (2, 3, True), (3, 1, True)]


def test_tasks_are_found(present):
    # The demo's first sample has four production steps and an analysis task, numbered from 35,000,000.
    found = json.loads(present.run("tasks", "search", "ttbar", "--json"))
    assert [task["taskid"] - 35_000_000 for task in found] == [4, 3, 2, 1, 0]
    assert all(len(task["output_datasets"]) == 1 for task in found)
