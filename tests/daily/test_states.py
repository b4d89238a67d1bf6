"""A day's state is true, whatever happened to its input, its output or its records."""

import gzip
import json
import os
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from cmspop.daily.depositing import deposit
from cmspop.daily.status import day_statuses
from cmspop.days import today
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Access
from cmspop.errors import CmspopError
from cmspop.operations.plan import plan
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import load_settings
from cmspop.storage.local import LocalFiles
from tests.support.archives import (
    BLOCKS,
    DAY,
    FILE,
    PRESENT_DAY,
    REPLICAS,
    contents,
    output,
    settings_file,
    small_archive,
)
from tests.support.commands import invoke
from tests.support.days import write_day
from tests.support.states import action, run, status

pytestmark = pytest.mark.usefixtures("spark")
NEXT = DAY + timedelta(1)
AAA = "project/monitoring/archive/xrootd/enr/gled/2017/02/01"


def aggregate(root, *flags, code=0):
    return invoke("aggregate", "--root", root, "--date", DAY, *flags, code=code)


def send(root):
    invoke("monit", "--root", root, "--hdir", output(root), "--amq", f"file://{root}/monit.jsonl")


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.fixture(scope="module")
def done(spark, tmp_path_factory):
    root = tmp_path_factory.mktemp("done")
    small_archive(root, reads=4)
    aggregate(root)
    send(root)
    return root


@pytest.fixture
def root(done, tmp_path):
    """A done day, copied to another root without its files' times."""
    root = shutil.copytree(done, tmp_path / "root", copy_function=shutil.copyfile)
    assert status(root)["state"] == "done"
    return root


@pytest.fixture
def forbid(monkeypatch):
    """Makes a folder unreadable. Its mode would not do, because the tests may run as root."""
    forbidden, list_folder = [], LocalFiles.list_folder

    def guarded(files, path):
        if any(Path(path).is_relative_to(folder) for folder in forbidden):
            raise PermissionError(13, "Permission denied", path)
        return list_folder(files, path)

    monkeypatch.setattr(LocalFiles, "list_folder", guarded)
    return forbidden.append


@pytest.mark.parametrize("flags", [[], ["--force"]])
@pytest.mark.parametrize("written_by", ["cmspop", "version 1", "CMSSpark", "cmspop, summary damaged"])
def test_no_job_replaces_another_pipelines_day(root, written_by, flags):
    if written_by in ("version 1", "CMSSpark"):
        shutil.rmtree(output(root))
        write_day(output(root), summary=written_by != "CMSSpark")
    if "damaged" in written_by:
        cut(output(root) / "_summary.json")
    before = contents(output(root))
    message = invoke("phedex", "--root", root, "--date", DAY, "--fout", output(root).parents[2], *flags, code=1)
    assert "is not an output of this job" in message
    assert contents(output(root)) == before


def test_a_day_that_lacks_a_stream_is_partial_and_is_repaired_once_all_are_there(tmp_path):
    eos = small_archive(tmp_path).monit_folder("eos/logs/reports/cms", DAY)
    eos.rename(f"{eos}.tmp")
    aggregate(tmp_path, "--streams", "aaa")
    send(tmp_path)
    assert (status(tmp_path)["state"], action(tmp_path)) == ("partial", ["leave"])
    assert "counted without cmssw, crab, eos" in status(tmp_path)["reason"]
    Path(f"{eos}.tmp").rename(eos)
    assert (status(tmp_path)["state"], action(tmp_path)) == ("partial", ["trigger"])
    assert "5 rows" in invoke("aggregate", "--root", tmp_path)
    assert status(tmp_path)["state"] == "changed"


def test_only_the_whole_day_that_the_settings_name_is_deposited(tmp_path):
    small_archive(tmp_path).dbs(BLOCKS, instance="PHYS03")
    small_archive(tmp_path / "copy")
    config = settings_file(tmp_path, root=tmp_path, outputs={"export_destination": f"file://{tmp_path}/exports"})
    command = ["aggregate", "--config", config, "--date", DAY]
    for trial in (["--fout", tmp_path / "try"], ["--root", tmp_path / "copy"], ["--streams", "aaa"]):
        assert "not deposited" in invoke(*command, *trial)
    assert "not deposited" in invoke(*command, "--inst", "phys03", "--force")
    assert not (tmp_path / "exports").exists()
    invoke(*command, "--force")
    [export] = (tmp_path / "exports").rglob("*.csv")
    assert export.read_bytes() == (output(tmp_path) / "part-00000.csv").read_bytes()


def test_a_failed_deposit_leaves_the_day_unsent_until_it_is_retried(root):
    def settings(**outputs):
        return load_settings(str(settings_file(root, root=root, outputs=outputs)))

    def state(settings):
        return day_statuses(settings, POPULARITY, [DAY])[0].state

    exporting = settings(export_destination=f"file://{root}/blocked/exports")
    assert state(exporting) == "done"  # It was published before there was a destination.
    (root / "blocked").write_text("A file, where the folder must go.")
    with pytest.raises((CmspopError, OSError)):
        deposit(exporting, POPULARITY, DAY)
    assert (state(exporting), state(settings())) == ("unsent", "done")
    assert [each.kind for each in plan(exporting, POPULARITY, [DAY], [run("failed")], unattended=True)] == ["retry"]

    (root / "blocked").unlink()
    config = settings_file(root, root=root, outputs={"export_destination": f"file://{root}/blocked/exports"})
    invoke("aggregate", "--config", config)
    [export] = (root / "blocked/exports").rglob("*.csv")
    assert export.read_bytes() == (output(root) / "part-00000.csv").read_bytes()
    assert state(exporting) == "done"


@pytest.mark.parametrize("asked", [[], ["dbs_condor_era"]])
def test_tables_of_logins_are_exported_only_if_asked_for_by_name(tmp_path, asked):
    job = {"GlobalJobId": "a", "Status": "Completed", "RecordTime": 1485907200, "CRAB_UserHN": "alogin"}
    small_archive(tmp_path).condor(DAY, [job])
    outputs = {"export_destination": f"file://{tmp_path}/exports", "export_tables": asked}
    invoke("dbs-condor", "--config", settings_file(tmp_path, root=tmp_path, outputs=outputs), "--date", DAY)
    assert sorted(path.name for path in (tmp_path / "exports").iterdir()) == [*asked, "dbs_condor_pileup"]
    files = [path for path in (tmp_path / "exports").rglob("*") if path.is_file()]
    assert sum(b"alogin" in path.read_bytes() for path in files) == len(asked)


def test_a_late_part_under_a_moved_root_makes_the_day_stale(root):
    ArchiveWriter(root / "late").aaa(DAY, [Access(FILE, "T2_XX_Late")])
    shutil.copy(root / "late" / AAA / "part-00000.json.gz", root / AAA / "part-00002.json.gz")
    assert (status(root)["state"], status(root)["changed_inputs"]) == ("stale", ["aaa"])


def test_failed_wins_over_stale(root):
    cut(root / AAA / "part-00000.json.gz")
    assert status(root)["state"] == "stale"
    aggregate(root, code=65)
    assert (status(root)["state"], action(root)) == ("failed", ["leave"])
    assert "part-00000.json.gz is truncated" in status(root)["reason"]


def change_a_digit(folder):
    part = folder / "part-00000.csv"
    part.write_text(part.read_text().replace(",4,", ",5,", 1))
    os.utime(part, ns=(0, (folder / "_summary.json").stat().st_mtime_ns + 10**9))


@pytest.mark.parametrize(
    "mishap",
    [
        lambda folder: cut(folder / "part-00000.csv"),
        lambda folder: cut(folder / "_reads.parquet"),
        lambda folder: (folder / "_reads.parquet").unlink(),
        lambda folder: (folder / "_summary.json").unlink(),
        lambda folder: shutil.copy(folder / "part-00000.csv", folder / "part-00001.csv"),
        change_a_digit,
    ],
)
def test_an_output_that_differs_from_its_summary_is_repaired_and_not_sent_again(root, mishap):
    mishap(output(root))
    assert (status(root)["state"], action(root)) == ("ready", ["trigger"])
    assert str(output(root)) in status(root)["reason"]
    aggregate(root)
    assert status(root)["state"] == "done"


def states(*arguments):
    return [day["state"] for day in json.loads(invoke("status", "--json", *arguments))]


def test_a_damaged_ledger_or_unreadable_credentials_hide_nothing_else(root):
    small_archive(root, NEXT)
    days = ["--root", root, "--date", f"{DAY}-{NEXT}", "--dag", "cms_popularity"]
    config = settings_file(root, credentials=root / "lost.json")
    assert states(*days, "--config", config) == ["done", "ready"]
    assert "lost.json" in invoke("status", *days, "--config", config)
    cut(output(root).with_name(".01.monit.json"))
    assert states(*days) == ["failed", "ready"]
    assert ".01.monit.json is damaged" in status(root)["reason"]


def test_one_unreadable_day_of_a_range_stops_no_other(tmp_path, forbid):
    small_archive(tmp_path, NEXT)
    forbid(small_archive(tmp_path).monit_folder("eos/logs/reports/cms", DAY))
    days = ["--root", tmp_path, "--date", f"{DAY}-{NEXT}"]
    assert "2017/02/01: Permission denied" in invoke("aggregate", *days, code=1)
    assert states(*days, "--dag", "cms_popularity") == ["failed", "unsent"]
    assert action(tmp_path, unattended=False) == ["leave"]


def test_a_dump_that_is_not_yet_readable_is_waited_for(tmp_path, forbid):
    writer, yesterday = ArchiveWriter(tmp_path), today() - timedelta(1)
    writer.rucio(yesterday, REPLICAS)
    writer.dbs(BLOCKS, today())
    day = ["--root", tmp_path, "--date", yesterday, "--dag", "cms_phedex"]
    assert states(*day) == ["ready"]
    forbid(writer.sqoop_folder(f"dbs/PROD_GLOBAL/{today()}"))
    assert states(*day) == ["waiting"]
    assert "cannot be read yet" in invoke("status", *day)


def test_a_day_whose_input_cannot_come_says_so(tmp_path):
    writer, expired = ArchiveWriter(tmp_path), PRESENT_DAY - timedelta(600)
    writer.rucio(PRESENT_DAY, REPLICAS)
    writer.dbs(BLOCKS, PRESENT_DAY + timedelta(1))
    writer.condor(PRESENT_DAY, [{}])
    assert states("--root", tmp_path, "--date", expired, "--dag", "cms_phedex", "--dag", "cms_dbs_condor") == [
        "unrunnable",
        "unrunnable",
    ]
    assert "can never run. Rucio" in invoke("phedex", "--root", tmp_path, "--date", expired, code=1)
    message = invoke("phedex", "--root", tmp_path, "--date", PRESENT_DAY, "--inst", "phys03", code=1)
    assert "can never run. DBS: the instance phys03 is no longer dumped" in message
    assert states("--root", tmp_path, "--date", PRESENT_DAY + timedelta(9), "--dag", "cms_phedex") == ["waiting"]


@pytest.mark.parametrize(("command", "folder"), [("phedex", "phedex"), ("dbs-condor", "dbs_condor/dataset")])
def test_a_day_of_ours_that_has_lost_its_summary_is_not_taken_for_cmssparks(tmp_path, command, folder):
    small_archive(tmp_path).condor(DAY, [{"GlobalJobId": "a", "Status": "Completed", "RecordTime": 1485907200}])
    day = ["--root", tmp_path, "--date", DAY]
    invoke(command, *day)
    (tmp_path / f"cms/{folder}/2017/02/01/_summary.json").unlink()
    assert states(*day, "--dag", f"cms_{command.replace('-', '_')}") == ["ready"]


def test_with_no_date_a_stale_day_is_counted_again(root):
    (root / AAA / "late.json").write_text(json.dumps({"data": {"file_lfn": FILE}}) + "\n")
    assert "aaa: 5 records" in invoke("aggregate", "--root", root)


def test_a_newer_generation_is_news_only_once_a_rerun_would_read_it(root):
    ArchiveWriter(root).cmssw_json(DAY, [Access(FILE)])
    (unfinished := ArchiveWriter(root).monit_folder("cmssw_pop/raw/metric", DAY) / "_temporary").mkdir()
    assert (status(root)["state"], action(root)) == ("done", [])
    unfinished.rmdir()
    assert (status(root)["state"], action(root)) == ("stale", ["trigger"])


def test_a_part_that_compaction_merged_into_another_is_not_lost(tmp_path):
    small_archive(tmp_path, reads=4)
    (late := tmp_path / AAA / "late.json").write_text(json.dumps({"data": {"file_lfn": FILE}}) + "\n")
    aggregate(tmp_path, "--streams", "aaa")
    part = tmp_path / AAA / "part-00001.json.gz"
    part.write_bytes(gzip.compress(gzip.decompress(part.read_bytes()) + late.read_bytes()))
    late.unlink()
    assert "aaa: 5 records" in aggregate(tmp_path, "--streams", "aaa")


def test_an_older_snapshot_replaces_the_days_own_only_by_force(root):
    writer = ArchiveWriter(root)
    shutil.rmtree(writer.sqoop_folder("phedex"))
    writer.phedex(DAY - timedelta(1), REPLICAS[:1])
    before = contents(output(root))
    assert "03h00m00s is no longer complete, and only an older snapshot is" in aggregate(root, code=65)
    assert contents(output(root)) == before
    assert "4 rows" in aggregate(root, "--force")
