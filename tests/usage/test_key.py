"""The key with which users are hashed."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest

from cmspop.errors import CmspopError
from cmspop.popularity import people_key as keys
from cmspop.storage import LOCAL
from tests.support.archives import DAY, DN, output, small_archive
from tests.support.commands import invoke
from tests.usage.facts import ask_command
from tests.usage.privacy import assert_private

NEXT = DAY + timedelta(1)
OUT = "cms/cms-popularity/agg"


def test_runs_that_all_find_no_key_end_with_the_same_one(tmp_path, monkeypatch):
    all_have_looked = Barrier(8)
    monkeypatch.setattr(keys, "_newest_hashed_day", lambda storage, output: all_have_looked.wait() and None)
    for round in range(20):
        out = tmp_path / str(round)
        with ThreadPoolExecutor(8) as pool:
            assert len(set(pool.map(keys.people_key, [LOCAL] * 8, [str(out)] * 8))) == 1
        assert [path.name for path in out.rglob("*")] == [".people-key", "key.json"]


@pytest.mark.parametrize("content", ["", '{"secret": "c2hvcnQ="}', '{"secret": "!"}'])
def test_a_damaged_key_is_not_replaced(tmp_path, content):
    keys.people_key(LOCAL, str(tmp_path))
    (tmp_path / ".people-key/key.json").write_text(content)
    with pytest.raises(CmspopError, match=r"key\.json is damaged: restore it"):
        keys.people_key(LOCAL, str(tmp_path))


def test_a_lost_key_stops_the_job_until_it_is_restored_or_given_up(spark, tmp_path):
    def aggregate(code=0):
        return invoke("aggregate", "--root", tmp_path, "--date", NEXT, code=code)

    def people():
        return ask_command(tmp_path, [DAY, NEXT])["rows"][0]["cmssw_users"]

    for day in (DAY, NEXT):
        small_archive(tmp_path, day)
    invoke("aggregate", "--root", tmp_path, "--date", DAY)
    assert "is not lost" in invoke("new-people-key", "--root", tmp_path, code=1)
    backup = shutil.move(key := tmp_path / OUT / ".people-key/key.json", tmp_path / "backup")
    assert "key.json is lost" in aggregate(code=1)
    assert not output(tmp_path, NEXT).exists()

    shutil.copy(backup, key)
    aggregate()
    assert people() == 1

    key.unlink()
    invoke("new-people-key", "--root", tmp_path)
    aggregate()
    assert people() is None


def test_the_dags_steps_use_the_same_key_and_keep_their_results_private(spark, tmp_path):
    def step(name, code=0):
        return invoke("step", name, "--root", tmp_path, "--date", NEXT, "--run-id", "run", "--verbose", code=code)

    for day in (DAY, NEXT):
        small_archive(tmp_path, day)
    invoke("aggregate", "--root", tmp_path, "--date", DAY)
    printed = "".join(map(step, ["aaa", "cmssw", "crab", "eos", "map_sites", "export"]))
    holders = assert_private(tmp_path / "cms", printed, [DN])
    assert {path.parent.name for path in holders} == {
        ".people-key",
        "01",
        "02",
        "aaa",
        "cmssw",
        "crab",
        "eos",
        "mapped",
    }
    [row] = ask_command(tmp_path, [DAY, NEXT])["rows"]
    assert (row["eos"], row["eos_users"], row["aaa"], row["aaa_users"]) == (2, 1, 2, 1)

    shutil.rmtree(tmp_path / OUT / ".people-key")
    invoke("new-people-key", "--root", tmp_path)
    step("aaa")
    assert "with different keys: clear the whole run" in step("map_sites", code=1)
