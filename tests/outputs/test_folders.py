"""What holds for numbered folders, on a local disk and on a WebDAV server alike."""

import hashlib
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from cmspop import outputs
from cmspop.errors import CmspopError
from cmspop.outputs.folders import LocalTree
from cmspop.outputs.ledger import Ledger
from cmspop.outputs.model import LocalFile
from cmspop.outputs.webdav import WebDavTree
from cmspop.settings import Settings
from tests.outputs.support import assert_stored_once, folders_in, make_files, numbered, settings_in
from tests.servers.webdav import webdav


@dataclass
class Site:
    settings: Settings
    url: str
    files: Path
    tree: type
    scratch: Path

    def put(self, job, globs=("*",), workflow=1, stage=1, **options):
        patterns = [f"{glob}:{self.url}" for glob in globs]
        return outputs.put(self.settings, job, workflow=workflow, stage=stage, patterns=patterns, **options)

    def job(self, names):
        shutil.rmtree(self.scratch / "job", ignore_errors=True)
        return make_files(self.scratch / "job", names)

    def listing(self, **options):
        found = outputs.list_datasets(self.settings, workflow=1, **options)
        return {dataset.name.removeprefix(f"{self.url}/"): (dataset.files, dataset.complete) for dataset in found}


@pytest.fixture(params=["file", pytest.param("webdav", marks=pytest.mark.services)])
def site(request, tmp_path):
    if request.param == "file":
        yield Site(settings_in(tmp_path), f"file://{tmp_path}/my%20out", tmp_path / "my out", LocalTree, tmp_path)
        return
    with webdav(tmp_path / "dav") as server:
        settings = settings_in(tmp_path, webdav={server.url: server.login})
        yield Site(settings, f"{server.url}/my%20out", server.files / "my out", WebDavTree, tmp_path)


class Killed(BaseException):
    """No handler in the code under test catches it, so nothing is tidied up."""


def test_the_next_folder_appears_shortly_before_it_is_needed(site):
    site.put(site.job(numbered(8)), max_files=10)
    assert folders_in(site.files / "1/1/1") == {1: numbered(8)}
    site.put(site.job(numbered(1, start=8)), max_files=10)
    assert folders_in(site.files / "1/1/1") == {1: numbered(9), 2: []}
    site.put(site.job(numbered(2, start=9)), max_files=10)
    assert folders_in(site.files / "1/1/1") == {1: numbered(10), 2: numbered(1, start=10)}


def test_any_name_survives_the_journey(site):
    names = ["a b.txt", "100%.txt", "%41.txt", "#1.txt", "é&<+>.txt", "-rf", "x" * 255]
    job = site.job(names)
    assert all(file.is_new for file in site.put(job))
    assert not any(file.is_new for file in site.put(job))
    assert_stored_once(site.files, names)
    assert site.listing() == {"1/1/1/1": (7, False)}


def test_an_empty_file_and_a_large_one_arrive_whole(site):
    job = site.job([])
    contents = {"empty": b"", "large": bytes(range(256)) * 13_001}
    for name, content in contents.items():
        (job / name).write_bytes(content)
    site.put(job)
    assert {path.name: path.read_bytes() for path in (site.files / "1/1/1/1").iterdir()} == contents


def test_other_content_under_a_stored_name_is_refused(site):
    site.put(job := site.job(["a"]))
    (job / "a").write_bytes((job / "a").read_bytes().upper())
    with pytest.raises(CmspopError, match="a is taken by other content"):
        site.put(job)
    assert_stored_once(site.files, ["a"])


def test_a_file_that_someone_else_left_there_is_not_overwritten(site):
    site.put(site.job(["a"]))
    (site.files / "1/1/1/1/b").write_bytes(b"THE CONTENT OF B\n")
    with pytest.raises(CmspopError, match=r"holds b, which the ledger .* did not put there"):
        site.put(site.job(["b"]))
    assert (site.files / "1/1/1/1/b").read_bytes() == b"THE CONTENT OF B\n"


def test_a_put_killed_after_any_step_is_completed_by_the_next(site, monkeypatch):
    job = site.job(names := numbered(3))
    steps = [(site.tree, name) for name in ("upload", "rename", "remove")]
    steps += [(LocalTree, "make_folder"), (Ledger, "reserve"), (Ledger, "confirm")]

    def mortal(step, calls, last):
        def run(*arguments):
            if next(calls) > last:
                raise Killed
            return step(*arguments)

        return run

    for last in itertools.count():
        calls = itertools.count(1)
        with monkeypatch.context() as patch:
            for owner, name in steps:
                step = mortal(getattr(owner, name), calls, last)
                patch.setattr(owner, name, staticmethod(step) if isinstance(vars(owner)[name], staticmethod) else step)
            try:
                site.put(job, workflow=last, max_files=2)
                break
            except Killed:
                pass
        site.put(job, workflow=last, max_files=2)
        assert folders_in(site.files / f"{last}/1/1") == {1: names[:2], 2: names[2:]}
        assert_stored_once(site.files / str(last), names)
    assert last >= 10


@pytest.mark.parametrize("fault", ["changed while", "bytes arrived"])
def test_a_damaged_upload_never_gets_its_name(site, monkeypatch, fault):
    job, upload = site.job(["a"]), site.tree.upload

    def faulty(tree, source, path):
        if fault == "changed while":
            source.write_bytes(b"still being written")
        upload(tree, make_files(site.scratch / "other", ["short"]) / "short", path)

    monkeypatch.setattr(site.tree, "upload", faulty)
    with pytest.raises((CmspopError, OSError), match=fault):
        site.put(job)
    assert_stored_once(site.files, [])


def test_files_that_changed_during_their_upload_can_be_put_again(site, monkeypatch):
    job, upload = site.job(names := ["a", "b", "c"]), site.tree.upload
    for name in names:
        (job / name).write_bytes(b"half")

    def while_written(tree, source, path):
        upload(tree, source, path)
        make_files(job, names)

    with monkeypatch.context() as patch:
        patch.setattr(site.tree, "upload", while_written)
        with pytest.raises(CmspopError, match="changed while"):
            site.put(job, max_files=2)
    site.put(job, max_files=2)
    assert_stored_once(site.files, names)
    assert [dataset.files for dataset in outputs.finish(site.settings, workflow=1)] == [2, 1]


def test_an_upload_that_fails_because_its_file_grew_says_so(site, monkeypatch):
    def outgrown(tree, source, path):
        source.write_bytes(source.read_bytes() * 2)
        raise RuntimeError("Too much data for declared Content-Length")

    monkeypatch.setattr(site.tree, "upload", outgrown)
    with pytest.raises(CmspopError, match="changed while"):
        site.put(site.job(["a"]))
    assert_stored_once(site.files, [])


def test_finish_compares_names_and_sizes_and_a_refusal_seals_nothing(site):
    site.put(site.job(["a", "b", "c"]))
    (site.files / "1/1/1/1/a").rename(site.files / "1/1/1/1/stray")
    (site.files / "1/1/1/1/b").write_bytes(b"")
    with pytest.raises(CmspopError, match=r"1 of the 3 files stored in it \(a is gone, b has 0 of 17 bytes\)"):
        outputs.finish(site.settings, workflow=1)
    for name in ("b", "stray"):
        (site.files / "1/1/1/1" / name).unlink()
    site.put(site.job(["a", "b", "new"]))
    outputs.finish(site.settings, workflow=1)
    assert site.listing() == {"1/1/1/1": (4, True)}


def test_patterns_stages_and_workflows_are_never_confused(site, caplog):
    job = site.job(["a1", "j1", "j2"])
    site.put(job, ["a*", *"bcdefghi", "j*"])
    site.put(job, stage=10)
    site.put(job, workflow=10)
    assert "matches output pattern 2, b" in caplog.text
    outputs.finish(site.settings, workflow=1, stage=1)
    assert list(site.listing().items()) == [("1/1/1/1", (1, True)), ("1/1/10/1", (2, True)), ("1/10/1/1", (3, False))]
    assert site.listing(stage=10) == {"1/10/1/1": (3, False)}


def test_a_finished_series_takes_repeats_and_nothing_new(site):
    site.put(site.job(["a"]))
    assert outputs.finish(site.settings, workflow=1) == outputs.finish(site.settings, workflow=1)
    assert not site.put(site.job(["a"]))[0].is_new
    with pytest.raises(CmspopError, match="is finished"):
        site.put(site.job(["b"]))
    assert site.listing() == {"1/1/1/1": (1, True)}


def test_finish_waits_for_a_killed_job_unless_forced(site, monkeypatch):
    site.put(site.job(["a"]))

    def die(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(site.tree, "rename", die)
        site.put(site.job(["b"]))
    with pytest.raises(CmspopError, match="still waits for 1 of its files, such as b"):
        outputs.finish(site.settings, workflow=1)
    assert site.listing() == {"1/1/1/1": (1, False)}
    outputs.finish(site.settings, workflow=1, force=True)
    assert site.listing() == {"1/1/1/1": (1, True)}
    assert_stored_once(site.files, ["a"])


def test_a_file_lost_by_the_storage_is_noticed_and_put_back(site):
    site.put(job := site.job(["a", "b"]))
    (site.files / "1/1/1/1/b").unlink()
    with pytest.raises(CmspopError, match="holds 1 of the 2 files"):
        outputs.finish(site.settings, workflow=1)
    assert [file.is_new for file in site.put(job)] == [False, True]
    outputs.finish(site.settings, workflow=1)
    (site.files / "1/1/1/1/a").unlink()
    assert site.listing() == {"1/1/1/1": (1, False)}
    shutil.rmtree(site.files)
    site.put(job)
    assert_stored_once(site.files, ["a", "b"])


def test_a_second_ledger_cannot_overfill_and_listing_needs_none(site):
    other = f"sqlite:///{site.scratch}/other.db"
    site.put(site.job(["a", "b"]), max_files=3)
    with pytest.raises(CmspopError, match="not started with this ledger"):
        site.put(site.job(["c", "d"]), max_files=3, ledger=other)
    shutil.rmtree(site.files / "1/1/1/.series")
    with pytest.raises(CmspopError, match="not started with this ledger"):
        site.put(site.job(["c", "d"]), max_files=3, ledger=other)
    shutil.rmtree(site.scratch / "cms")
    assert site.listing(destinations=[site.url]) == {"1/1/1/1": (2, False)}


def test_three_equal_puts_at_once_all_succeed(site):
    job = site.job(numbered(8))
    with ThreadPoolExecutor(3) as pool:
        for stage in range(5):
            for put in [pool.submit(site.put, job, stage=stage) for _ in range(3)]:
                assert len(put.result()) == 8
            assert_stored_once(site.files / f"1/{stage}", numbered(8))


def test_a_stored_file_that_a_rival_replaces_while_it_is_compared_is_still_equal(tmp_path, monkeypatch):
    ours = LocalFile.read(make_files(tmp_path / "job", ["a"]) / "a")
    stored = make_files(tmp_path / "stored", ["a"]) / "a"

    def replaced_meanwhile(*arguments):
        os.utime(stored, (1, 1))
        return hashlib.file_digest(*arguments)

    monkeypatch.setattr("cmspop.outputs.model.file_digest", replaced_meanwhile)
    assert LocalTree().has_content(str(stored), ours)


def test_a_series_that_was_moved_keeps_its_limit_and_half_a_copy_is_refused(site):
    site.put(site.job(numbered(4)), max_files=3)
    site.files, site.url = site.files.rename(site.files.with_name("my out2")), f"{site.url}2"
    (last := site.files / "1/1/1/2/out_00003.root").rename(aside := site.scratch / "aside")
    job = site.job(numbered(3, start=4))
    with pytest.raises(CmspopError, match="complete the copy"):
        site.put(job, max_files=3)
    aside.rename(last)
    site.put(job, max_files=3)
    outputs.finish(site.settings, workflow=1)
    assert site.listing() == {"1/1/1/1": (3, True), "1/1/1/2": (3, True), "1/1/1/3": (1, True)}


def test_a_series_that_was_moved_is_finished_without_a_put(site):
    site.put(site.job(numbered(4)), max_files=3)
    site.files, site.url = site.files.rename(site.files.with_name("my out2")), f"{site.url}2"
    with pytest.raises(CmspopError, match="give its new address with --destination"):
        outputs.finish(site.settings, workflow=1)
    outputs.finish(site.settings, workflow=1, destinations=[site.url])
    assert site.listing() == {"1/1/1/1": (3, True), "1/1/1/2": (1, True)}


def test_a_copy_of_the_default_folder_is_finished_and_the_original_is_left_open(tmp_path):
    job = make_files(tmp_path / "first/job", ["a"])
    outputs.put(first := settings_in(tmp_path / "first"), job, workflow=1, stage=1, patterns=["*"])
    second = settings_in(shutil.copytree(tmp_path / "first", tmp_path / "second"))
    (finished,) = outputs.finish(second, workflow=1)
    assert finished.name == f"file://{tmp_path}/second/cms/outputs/1/1/1/1"
    assert [dataset.complete for dataset in outputs.list_datasets(first, workflow=1)] == [False]


@pytest.mark.parametrize("at_backup", [1, 3])
def test_an_old_backup_of_the_ledger_cannot_overfill_a_dataset(tmp_path, at_backup):
    def put(names):
        job = make_files(tmp_path / names[0], names)
        outputs.put(settings_in(tmp_path), job, workflow=1, stage=1, patterns=["*"], max_files=3)

    put(numbered(at_backup))
    backup = (ledger := tmp_path / "cms/outputs/ledger.sqlite").read_bytes()
    put(numbered(2, start=10))
    ledger.write_bytes(backup)
    with pytest.raises(CmspopError, match=r"holds out_00010\.root, which the ledger .* did not put there"):
        put(numbered(2, start=20))


def test_a_newer_layout_is_refused(site):
    site.put(site.job(["a"]))
    (site.files / "1/1/1/.series/format-1").rename(site.files / "1/1/1/.series/format-2")
    with pytest.raises(CmspopError, match="has format 2"):
        site.listing()


def test_a_put_that_matches_nothing_is_refused(site):
    with pytest.raises(CmspopError, match=r"no file in .* matches \*\.rot or \[a"):
        site.put(site.job(["a.root"]), ["*.rot", "[a"])


def test_the_limit_is_1000_unless_the_settings_say_otherwise(tmp_path):
    job = make_files(tmp_path / "job", numbered(1001))
    for stage, (section, sizes) in enumerate([({}, [1000, 1]), ({"max_files": 600}, [600, 401])]):
        outputs.put(settings_in(tmp_path, **section), job, workflow=1, stage=stage, patterns=["*"])
        assert [len(names) for _, names in sorted(folders_in(tmp_path / f"cms/outputs/1/{stage}/1").items())] == sizes
