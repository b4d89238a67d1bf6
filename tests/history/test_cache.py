import os
import random
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import polars as pl
import pytest

from cmspop.days import days_ending
from cmspop.errors import DataError
from cmspop.history.grid import column
from cmspop.history.pipelines import PIPELINES
from cmspop.history.signs import READS, Signs
from cmspop.history.store import History
from cmspop.history.warming import MEASURES, warm
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings.reports import ReportsSettings
from tests.reports.outputs import BUSY, Outputs, copy

DAYS = days_ending(date(2017, 2, 3), 6)
A = "/A/P/AOD"


def reads(outputs, days=DAYS):
    """Accesses by day and dataset."""
    return {
        (day, dataset): accesses
        for month in History(outputs.settings).months(READS, days)
        for day in month.days
        for dataset, accesses in month.rows.select("dataset", column(day)).drop_nulls().collect().rows()
        if dataset != BUSY
    }


def parsed(outputs, measure=READS):
    return [day for month in History(outputs.settings).months(measure, DAYS) for day in month.parsed]


def entries(outputs):
    return sorted(outputs.root.glob("cms/phedex_yearly/.history/v2/*/*"))


@pytest.fixture
def expected(outputs):
    for number, day in enumerate(DAYS, 1):
        outputs.accesses(day, [("aaa", A, number)])
    return {(day, A): number for number, day in enumerate(DAYS, 1)}


@pytest.mark.parametrize("seed", range(3))
def test_any_rewrites_removals_and_ranges_give_what_is_there_now(outputs, seed):
    dice, world = random.Random(seed), {}
    for _ in range(12):
        for day in dice.sample(DAYS, 2):
            world[day] = {f"/D{dice.randrange(6)}/P/AOD": dice.randrange(1, 9) for _ in range(2)}
            outputs.accesses(day, [("aaa", *read) for read in world[day].items()])
            if dice.random() < 0.3:
                outputs.lose(POPULARITY, day)
                del world[day]
        days = dice.sample(DAYS, 4)
        now = {(day, name): n for day in days for name, n in world.get(day, {}).items()}
        assert reads(outputs, days) == now
        names = pl.Series([f"/D{n}/P/AOD" for n in range(6)])
        last = [max((day for day, read in now if read == name), default=None) for name in names]
        assert Signs.read(History(outputs.settings), days).last(names).to_list() == last
    assert len(entries(outputs)) <= 2


def test_only_a_changed_day_is_parsed_again(outputs, expected):
    assert (parsed(outputs), parsed(outputs)) == (DAYS, [])
    outputs.accesses(DAYS[1], [("aaa", A, 7)])
    assert parsed(outputs) == [DAYS[1]]


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: shutil.rmtree(path.parent.parent, ignore_errors=True),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes().replace(b"/A/P", b"/B/P")),
    ],
)
def test_a_harmed_cache_is_made_again(outputs, expected, harm):
    assert reads(outputs) == reads(outputs) == expected
    for entry in entries(outputs):
        harm(entry)
    assert parsed(outputs) == DAYS
    assert reads(outputs) == expected


def test_it_can_be_deleted_under_a_reader(outputs, expected):
    reads(outputs)
    signs = Signs.read(History(outputs.settings), DAYS)
    shutil.rmtree(outputs.root / "cms/phedex_yearly")
    assert signs.of_dataset(A) == {"aaa": {day: n for (day, _), n in expected.items()}}


def test_writers_at_the_same_time_each_get_their_answer(outputs, expected):
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda day: reads(outputs, [day]), DAYS * 3)
    assert list(answers) == [{key: n} for key, n in expected.items()] * 3
    assert reads(outputs) == expected


@pytest.mark.parametrize("step", ["os.fsync", "pathlib.Path.replace", "pathlib.Path.unlink"])
def test_a_kill_at_any_step_of_a_write_costs_only_work(outputs, expected, step):
    reads(outputs)
    outputs.accesses(DAYS[0], [("aaa", A, 70)])
    script = f"""
import datetime, os, pathlib
from cmspop.history.warming import warm
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings
{step} = lambda *_, **__: os.kill(os.getpid(), 9)
warm(Settings(root={str(outputs.root)!r}), POPULARITY, {DAYS[-1]!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert reads(outputs) == expected | {(DAYS[0], A): 70}


def test_unused_entries_and_dead_drafts_are_pruned(outputs, expected):
    reads(outputs)
    january, february = entries(outputs)
    (draft := january.with_name(".dead.tmp")).touch()
    for path, age in ((january, 61), (february, 61), (draft, 2)):
        os.utime(path, (time.time() - age * 86400,) * 2)
    reads(outputs, DAYS[-1:])
    outputs.accesses(march := date(2017, 3, 1))
    reads(outputs, [march])
    assert [path.name[:7] for path in entries(outputs)] == ["2017-02", "2017-03"]


def test_the_old_caches_are_removed_and_nothing_else(tmp_path):
    old = [".cache/20170101.rows", ".cache/index.json", ".reports/v1/events/2017-01-01/ab", "chosen/v1/copies/1/cd"]
    others = [".cache/pip/wheel", "chosen/v1/notes.txt", "published/part-00000.csv"]
    for name in old + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (links := tmp_path / ".reports/v1/replicas/ef").mkdir(parents=True)
    (links / "20170101").symlink_to(tmp_path / "published")
    chosen = ReportsSettings(cache_dir=f"{tmp_path}/chosen")
    History(Outputs(tmp_path, phedex_local_dir=str(tmp_path), reports=chosen).settings)
    assert sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if not path.is_dir()) == others
    assert not (tmp_path / ".reports").exists()


def test_an_unusable_cache_names_its_setting_and_changes_no_answer(outputs, expected, caplog):
    (file := outputs.root / "a file").touch()
    assert reads(Outputs(outputs.root, reports=ReportsSettings(cache_dir=str(file)))) == expected
    assert caplog.text.count("reports.cache_dir") == 1


def test_warming_leaves_nothing_to_parse_and_passes_over_damage(outputs, expected, caplog):
    for day in DAYS:
        outputs.jobs(day)
        outputs.traces(day)
        outputs.replicas(day, [copy(A, 1)], accessed={A: day})
    (outputs.accesses(date(2017, 1, 2)) / "_reads.parquet").write_text("cut")
    for pipeline in PIPELINES:
        warm(outputs.settings, pipeline, DAYS[-1])
    assert "2017/01/02/_reads.parquet" in caplog.text
    assert [parsed(outputs, measure) for measure in MEASURES] == [[]] * len(MEASURES)
    with pytest.raises(DataError, match="2017/01/02"):
        reads(outputs, [date(2017, 1, 2)])
