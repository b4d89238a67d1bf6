"""`cmspop top` on published days: what it cannot know, and what changes under its cache."""

import os
import random
import tempfile
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import pytest

from cmspop.days import days_between
from cmspop.history.store import History
from cmspop.history.warming import warm
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports.top import rank
from tests.reports.outputs import Outputs, copy
from tests.support.commands import invoke
from tests.usage.days import write_reads
from tests.usage.facts import DAYS, Facts, Read, ask_command, csv_rows, random_questions, random_reads, without_mark

A, B = "/A/Run2016B-v1/AOD", "/B/Run2016C-v1/RAW"
SITE = "T1_US_FNAL"


@pytest.fixture
def outputs(tmp_path):
    return Outputs(tmp_path)


def write(outputs, day, *people, dataset=A, **options):
    return write_reads(outputs, day, [Read(day, "cmssw", SITE, dataset, name) for name in people], **options)


def cmssw(outputs, days=DAYS, **question):
    answer = ask_command(outputs.root, days, **question)
    return [(row["cmssw"], row["cmssw_users"]) for row in answer["rows"]], " ".join(answer["notes"])


@pytest.mark.parametrize("seed", [1, 2])
def test_answers_stay_right_while_days_are_run_again(outputs, seed):
    dice, days, reads = random.Random(seed), days_between(date(2017, 1, 28), date(2017, 2, 3)), {}
    for changed in (days, *(dice.sample(days, 2) for _ in range(5))):
        for day in changed:
            reads[day] = [read for read in random_reads(dice, day, 40) if read.stream != "jobs"]
            write_reads(outputs, day, reads[day])
        if dice.random() < 0.3:
            warm(outputs.settings, POPULARITY, dice.choice(days))
        facts = Facts([read for each in reads.values() for read in each], [])
        for question in random_questions(dice, days, 6):
            assert without_mark(ask_command(outputs.root, **question)["rows"]) == facts.ranking(**question), question


def test_people_of_earlier_days_are_unknown_and_not_zero(outputs):
    write(outputs, DAYS[0], "ann", key_id=None)
    for day, people in zip(DAYS[1:], (["ann"], ["ann", "bob"], ["bob", "cy", None]), strict=True):
        write(outputs, day, *people)
    rows, notes = cmssw(outputs)
    assert rows == [(7, None)]
    assert "People are unknown for any period that includes 2017-01-30" in notes
    assert cmssw(outputs, per_month=True)[0] == [(2, None), (5, 3)]
    assert cmssw(outputs, DAYS[1:])[0] == [(6, 3)]


def test_people_are_not_counted_across_a_change_of_key(outputs):
    for day in DAYS:
        write(outputs, day, f"ann under the key of {day:%B}", key_id=f"{day.month:012}")
    rows, notes = cmssw(outputs)
    assert rows == [(4, None)]
    assert "change of key. These days each share one: 2017-01-30 to 2017-01-31; 2017-02-01 to 2017-02-02" in notes
    assert cmssw(outputs, per_month=True)[0] == [(2, 1), (2, 1)]


def test_damage_costs_only_what_it_touches_and_is_named(outputs):
    folders = [write(outputs, day, f"person {day}") for day in DAYS]
    assert cmssw(outputs)[0] == [(4, 4)]
    (folders[0] / "_reads.parquet").unlink()
    rows, notes = cmssw(outputs)
    assert rows == [(3, 3)]
    assert "has lost its _reads.parquet" in notes
    next(folders[1].glob(".people*")).write_bytes(b"PAR1")
    rows, notes = cmssw(outputs)
    assert rows == [(3, None)]
    assert "parquet is damaged: run that day again" in notes


@contextmanager
def as_another_user(folder):
    if os.geteuid():  # Only root can become somebody else, so the private files are closed to us instead.
        for file in folder.rglob("*"):
            if file.is_file() and not file.stat().st_mode & 0o077:
                file.chmod(0)
        yield
        return
    os.seteuid(65534)
    try:
        yield
    finally:
        os.seteuid(0)


def test_another_user_gets_the_accesses_and_is_told_that_people_are_unknown():
    with tempfile.TemporaryDirectory() as name:
        (root := Path(name)).chmod(0o755)
        write(outputs := Outputs(root), DAYS[0], "ann", "bob")
        assert cmssw(outputs)[0] == [(2, 2)]  # This fills the cache too.
        with as_another_user(root):
            rows, notes = cmssw(outputs)
    assert rows == [(2, None)]
    assert "only the user who runs the daily job can read their hashes" in notes


def test_it_states_what_each_source_lacks(outputs):
    write(outputs, DAYS[0], "ann")
    outputs.cmsspark_accesses(DAYS[1], [(SITE, A, 5, "eos"), ("T2_DE_DESY", A, 5, "eos"), (SITE, A, 2, "cmssw")])
    outputs.accesses(DAYS[2], [("cmssw", A, 1000)], inst="phys03")
    outputs.jobs(DAYS[0], [(A, 1)])
    outputs.jobs(DAYS[1], [(A, 1)], released=True)
    outputs.replicas(DAYS[1], [copy(A, 700)], released=True)
    answer = ask_command(outputs.root, DAYS)
    days = list(map(str, DAYS))
    assert answer["lacking"] == {
        "aaa": days,
        "cmssw": days[2:],
        "crab": days,
        "eos": [days[0], *days[2:]],
        "jobs": days[1:],
    }
    known = {name: value for name, value in answer["rows"][0].items() if value is not None}
    assert known == {"dataset": A, "cmssw": 3, "eos": 5, "jobs": 1, "bytes": 700}
    notes = " ".join(answer["notes"])
    for words in ("CMSSpark wrote 2017-01-31", "another DBS instance: 2017-02-01", "are those of 2017-01-31, which"):
        assert words in notes


def test_a_retired_stream_is_not_missed(tmp_path):
    outputs = Outputs(tmp_path, retired={"crab": DAYS[1]})
    outputs.accesses(DAYS[0])
    for day in DAYS[1:]:
        outputs.accesses(day, counted=dict.fromkeys(["aaa", "cmssw", "eos"], 100))
    across, after = (rank(History(outputs.settings), days) for days in (DAYS, DAYS[2:]))
    assert (across.lacking["crab"], after.lacking["crab"]) == ([DAYS[1]], [])
    assert f"JobMonitoring was retired after {DAYS[1]}." in across.notes
    assert "JobMonitoring" not in " ".join(after.notes)
    assert ("crab" in across.streams, after.streams) == (True, ["aaa", "cmssw", "eos"])


def test_a_much_read_dataset_with_few_complete_copies_stands_out(outputs):
    names = [f"/D{n}/Run-v1/AOD" for n in range(30)]
    reads = [Read(DAYS[0], "aaa", SITE, name, "ann") for n, name in enumerate(names) for _ in range(30 - n)]
    write_reads(outputs, DAYS[0], reads)
    second = [copy(name, 5, "T2_DE_DESY") for name in names[:2]]
    outputs.replicas(DAYS[0], [*(copy(name, 9) for name in names), *second], fragments=[(names[1], "T2_DE_DESY")])
    rows = ask_command(outputs.root, DAYS)["rows"]
    assert [row["dataset"] for row in rows if row["few_copies"]] == names[1:3]
    assert [line.split()[0] for line in invoke("top", "--root", outputs.root).splitlines() if "yes" in line] == names[
        1:3
    ]


def test_the_table_and_the_csv(outputs):
    write(outputs, DAYS[0], "ann", "ann", "bob", dataset="/A/=cmd-v1/AOD")
    outputs.replicas(DAYS[0], [copy("/A/=cmd-v1/AOD", 2 * 10**12, f"{SITE}_Disk")])
    lines = invoke("top", "--root", outputs.root, "--by", "site", "--site", "t1_us_fnal_disk").splitlines()
    assert lines[0].split() == ["site", "cmssw", "cmssw_users", "bytes", "copies"]
    assert lines[2].split() == [SITE, "3", "2", "2", "TB", "1"]
    assert "1 of the 1 sites that were used from 2017-01-01 to 2017-01-30." in lines
    header, row = invoke("top", "--root", outputs.root, "--by", "campaign", "--csv").splitlines()[:2]
    assert header == "campaign,aaa,aaa_users,cmssw,cmssw_users,crab,crab_users,eos,eos_users,jobs,bytes,copies"
    assert csv_rows(f"{header}\n{row}")[0]["campaign"] == "'=cmd"


def test_refusals(outputs):
    assert "has no day yet" in invoke("top", "--root", outputs.root, code=1)
    write(outputs, DAYS[0], "ann")
    assert "has no day from 2018-01-01 to 2018-01-01" in invoke(
        "top", "--root", outputs.root, "--date", 20180101, code=1
    )
    assert f"Those with reads are: {SITE}" in invoke("top", "--root", outputs.root, "--site", "FNAL", code=1)
    assert "0 of the 0 datasets" in invoke("top", "--root", outputs.root, "--tier", "RAW")
