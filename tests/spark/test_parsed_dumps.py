"""A dump is parsed once, and whatever happens to what was kept of it costs only work."""

import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from cmspop.archive.catalogues import DBS_FILES
from cmspop.archive.finder import Finder
from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.model import Access, Replica
from cmspop.settings import Settings
from cmspop.sources import dbs, rucio
from cmspop.spark import parsed_dumps
from tests.support.archives import BLOCKS, DAY, FILE, MUON, MUON_BLOCK, PRESENT_DAY, output, read_rows, settings_file
from tests.support.commands import invoke

pytestmark = pytest.mark.usefixtures("spark")
NEXT = PRESENT_DAY + timedelta(1)
AT_DESY = {("eos", "T2_DE_DESY", MUON.name): (1, 0, -1)}


class Archive:
    def __init__(self, root):
        self.root, self.writer, self.parsed = root, ArchiveWriter(root), []
        self.kept = root / "cms/cms-popularity/agg/_parsed_dumps"
        self.writer.dbs(BLOCKS, NEXT)
        self.place("T2_DE_DESY")
        self.writer.eos(PRESENT_DAY, [Access(FILE)], ["2020"])

    def place(self, node):
        self.writer.rucio(PRESENT_DAY, [Replica(MUON_BLOCK, node, DAY)])

    def run(self, command, *options):
        return invoke(command, "--root", self.root, "--date", PRESENT_DAY, *options)

    def count(self, *options):
        self.run("aggregate", "--streams", "eos", *options)
        return read_rows(output(self.root, PRESENT_DAY))

    def kinds(self):
        return sorted(entry.name.partition("-")[0] for entry in self.kept.iterdir())


@pytest.fixture
def archive(tmp_path, monkeypatch):
    made = Archive(tmp_path)
    for name, module in {"dbs": dbs, "rucio": rucio}.items():

        def parse(*arguments, name=name, parse=module._parse):
            parse(*arguments)
            made.parsed.append(name)

        monkeypatch.setattr(module, "_parse", parse)
    return made


def test_other_jobs_and_reruns_parse_nothing_until_a_dump_changes(archive, seven_buckets):
    assert archive.count() == AT_DESY
    archive.run("phedex")
    assert ",T2_DE_DESY," in (archive.root / f"cms/phedex/{PRESENT_DAY:%Y/%m/%d}/part-00000.csv").read_text()
    assert archive.count() == AT_DESY
    assert archive.parsed == ["dbs", "rucio"]
    archive.place("T2_IT_Pisa")
    assert archive.count() == {("eos", "T2_IT_Pisa", MUON.name): (1, 0, -1)}
    archive.writer.dbs([replace(MUON_BLOCK, dataset=replace(MUON, name="/Renamed/V/AOD"))], NEXT)
    assert archive.count() == {("eos", "T2_IT_Pisa", "/Renamed/V/AOD"): (1, 0, -1)}
    assert archive.parsed == ["dbs", "rucio", "rucio", "dbs", "rucio"]


def test_a_run_with_other_buckets_can_use_it(archive, request):
    archive.run("phedex")
    shutil.rmtree(next(archive.kept.glob("dbs-*")))
    request.getfixturevalue("seven_buckets")
    assert archive.count() == AT_DESY
    assert archive.parsed == ["dbs", "rucio", "dbs"]


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("pattern", "mishap"),
    [
        ("dbs-*/files-*", flip_a_byte),
        ("rucio-*/holders-*", lambda path: path.unlink()),
        ("rucio-*", lambda folder: [path.unlink() for path in folder.iterdir()]),
        ("dbs-*/_manifest.json", lambda path: path.write_text("{")),
    ],
)
def test_what_is_damaged_or_gone_is_made_again(archive, pattern, mishap):
    archive.count()
    mishap(next(archive.kept.glob(pattern)))
    assert archive.count() == AT_DESY
    assert archive.parsed == ["dbs", "rucio", pattern.partition("-")[0]]


def test_it_may_be_deleted_while_it_is_in_use(archive, monkeypatch):
    catalogue, deletions = dbs.catalogue, [archive.kept]

    def deleting(*arguments):
        found = catalogue(*arguments)
        while deletions:
            shutil.rmtree(deletions.pop())
        return found

    monkeypatch.setattr(dbs, "catalogue", deleting)
    assert archive.count() == AT_DESY
    assert archive.parsed == ["dbs", "dbs", "rucio"]


@pytest.mark.parametrize(("wait_seconds", "times"), [(600, 1), (0, 2)])
def test_of_two_writers_one_waits_or_both_succeed(archive, spark, monkeypatch, wait_seconds, times):
    inputs = Finder(settings := Settings(root=str(archive.root))).find([DBS_FILES], PRESENT_DAY)
    sized, together, parse = spark.sized_for(spark.context, settings, []), threading.Barrier(times), dbs._parse
    monkeypatch.setattr(parsed_dumps, "LONGEST_WAIT_SECONDS", wait_seconds)
    monkeypatch.setattr(dbs, "_parse", lambda *arguments: (together.wait(60), parse(*arguments)))
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda _: dbs.events_and_creation(sized, inputs).collect(), range(2)))
    assert [sorted(each["dataset"]) for each in found] == [sorted({block.dataset.name for block in BLOCKS})] * 2
    assert (archive.parsed, archive.kinds()) == (["dbs"] * times, ["dbs"])


def test_a_killed_writer_is_not_waited_for_and_its_draft_goes(archive):
    archive.count()
    stamp = "from cmspop.storage.locks import owner_stamp; print(owner_stamp())"
    dead = subprocess.run([sys.executable, "-c", stamp], capture_output=True, text=True, check=True).stdout.strip()
    whole = next(archive.kept.glob("dbs-*"))
    whole.rename(whole.with_name(f".{whole.name}-{dead}"))
    assert archive.count() == AT_DESY
    assert archive.kinds() == ["dbs", "rucio"]


def test_it_keeps_the_dumps_that_were_used_last_and_nothing_of_others_is_pruned(archive):
    archive.kept.mkdir(parents=True)
    hours_ago = {"dbs-notes": 99, **{f"dbs-{n:032}": hours for n, hours in enumerate([0.1, 0.5, 2, 3])}}
    for name, hours in hours_ago.items():
        (archive.kept / name).mkdir()
        os.utime(archive.kept / name, (time.time() - hours * 3600,) * 2)
    archive.count("--config", settings_file(archive.root, parsed_dumps_kept=2))
    assert [name for name in hours_ago if (archive.kept / name).exists()] == list(hours_ago)[:3]


def test_with_nowhere_to_keep_it_the_day_is_counted_all_the_same(archive, seven_buckets, caplog):
    assert archive.count("--config", settings_file(archive.root, parsed_dumps_kept=0)) == AT_DESY
    (blocked := archive.root / "a file").touch()
    said = archive.run("phedex", "--config", settings_file(archive.root, parsed_dumps_dir=f"{blocked}/parsed"))
    assert "setting `parsed_dumps_dir`" in said + caplog.text
    assert (archive.parsed, archive.kept.exists()) == (["dbs", "rucio"] * 2, False)
