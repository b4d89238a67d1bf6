"""`cmspop simulate` against a replay in plain Python."""

import json
import random
from collections import defaultdict
from datetime import date, timedelta
from fractions import Fraction

import pytest

from cmspop.days import days_between, days_ending
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.reports import simulate as replays
from tests.free.worlds import DISKS, OLD, name_of, read_table
from tests.reports.outputs import Outputs, copy
from tests.support.commands import invoke

START, FIRST, LAST = date(2026, 1, 10), date(2026, 1, 22), date(2026, 2, 12)
WINDOWS = (1, 4, 12)


def simulate(root, first=FIRST, last=LAST, windows="12,1,4", code=0):
    options = ["--date", f"{first}-{last}", "--days", windows, "--fout", root / "out", "--json"]
    return invoke("simulate", "--root", root, *options, code=code)


def random_history(outputs, dice):
    """By day: the copies as {dataset: {node: (bytes, arrival)}}, what tape has, and the (dataset, day) of new signs."""
    names, history = [name_of(f"D{number}") for number in range(40)], {}
    copies = {name: {node: (dice.randrange(1, 10**15), OLD) for node in dice.sample(DISKS, 2)} for name in names[5:]}
    tape, accessed = set(dice.sample(names, 30)), {}
    for day in days_between(START, LAST + timedelta(2)):
        name, node = dice.choice(names), dice.choice(DISKS)
        copies[name] = copies.get(name, {}) | {node: (dice.randrange(1, 10**15), day)}
        copies.pop(dice.choice(names), None) if dice.random() < 0.4 else None
        tape ^= {dice.choice(names)}
        read, finished, pileup, queued, traced = (dice.sample(names, dice.randrange(2)) for _ in range(5))
        accessed[dice.choice(sorted(copies))] = day - timedelta(dice.randrange(3))
        outputs.accesses(day, [("eos", name, 1) for name in read])
        outputs.jobs(day, [(name, 0) for name in finished], pileup, wanted=[(name, "input") for name in queued])
        outputs.traces(day, traced)
        rows = [copy(name, size, node, since) for name, own in copies.items() for node, (size, since) in own.items()]
        outputs.replicas(day, rows, tape, accessed=accessed)
        signs = [(name, day) for name in read + finished + pileup + queued + traced]
        history[day] = (dict(copies), set(tape), signs + [each for each in accessed.items() if each[0] in copies])
    return history


def plain_replay(history, length):
    seen, removed, largest = defaultdict(set), {}, {}
    removals = recalls = recalled = saved = 0
    for day, (copies, tape, signs) in history.items():
        news = [(name, when) for name, when in signs if when not in seen[name]]
        for name, when in signs:
            seen[name].add(when)
        if not FIRST <= day <= LAST:
            continue
        largest |= {name: max(size for size, _ in own.values()) for name, own in copies.items()}
        for name in {name for name, when in news if name in removed and (removed[name] - when).days < length}:
            recalls, recalled = recalls + 1, recalled + largest[name]
            del removed[name]
        for name, own in copies.items():
            events = [*seen[name], *(since for _, since in own.values())]
            if name in tape and name not in removed and all((day - when).days >= length for when in events):
                removed[name], removals = day, removals + 1
        saved += sum(size for name in removed for size, _ in copies.get(name, {}).values())
    mean = int(Fraction(saved, (LAST - FIRST).days + 1) + Fraction(1, 2))
    return [length, removals, mean, recalls, recalled]


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_a_plain_replay(tmp_path, seed):
    history = random_history(Outputs(tmp_path), random.Random(seed))
    expected = [plain_replay(history, length) for length in WINDOWS]
    assert all(all(row) for row in expected)
    for _ in ("cold cache", "warm cache"):
        simulate(tmp_path)
        rows = read_table(tmp_path / "out/simulation.csv")
        assert [list(map(int, row.values())) for row in rows] == expected
    assert list(rows[0]) == ["days", "removals", "mean_bytes_saved", "recalls", "bytes_recalled"]
    assert (tmp_path / "out/simulation.png").read_bytes().startswith(b"\x89PNG")


def test_it_refuses_where_cold_would_and_removes_nothing_while_blind(tmp_path):
    outputs, name = Outputs(tmp_path), name_of("A")
    for day in days_between(START, LAST):
        outputs.watch([day])
        outputs.replicas(day, [copy(name, 22, created=FIRST)] if day >= FIRST else [copy(name_of("B"), 1)], [name])

    def outcome():
        summary = json.loads(simulate(tmp_path, windows="4"))
        return summary["outcomes"][0]["mean_bytes_saved"], " ".join(summary["notes"])

    assert outcome() == (18, "")  # It is removed on the fifth of 22 days.
    assert f"{FIRST} has no cold list of 14 days" in simulate(tmp_path, windows="4,14", code=1)
    assert not (tmp_path / "out/simulation.csv").exists()

    outputs.lose(POPULARITY, FIRST + timedelta(3))
    outputs.lose(PHEDEX, FIRST + timedelta(10))
    saved, notes = outcome()
    assert saved == 15
    assert "removes nothing on 2026-01-25 to 2026-01-28, 2026-02-01" in notes
    assert "no cold list" in simulate(tmp_path, last=FIRST + timedelta(6), windows="4", code=1)
    assert "has no replica summary" in simulate(tmp_path, last=FIRST + timedelta(10), windows="4", code=1)
    outputs.lose(POPULARITY, FIRST + timedelta(4))
    assert "recalls may have gone unseen" in simulate(tmp_path, windows="4", code=1)
    assert "not a list of days" in simulate(tmp_path, windows="0", code=2)


@pytest.mark.parametrize(
    ("counted", "with_replicas", "period", "windows"),
    [(28, 28, 14, [3, 7, 14]), (32, 3, 3, [7, 14, 30]), (5, 5, 3, [1, 3]), (1, 1, 1, [1])],
)
def test_the_suggested_replay_fits_the_counted_days(tmp_path, counted, with_replicas, period, windows):
    outputs = Outputs(tmp_path)
    outputs.cmsspark_accesses(old := LAST - timedelta(60), [("T2_CH_CERN", name_of("Old"), 1, "aaa")])
    outputs.jobs(old, ours=False)
    outputs.watch(days_ending(LAST, counted))
    for day in days_ending(LAST, with_replicas):
        outputs.replicas(day, [copy(name_of("Idle"), 1)], [name_of("Idle")])
    suggested = replays.suggest_replay(outputs.settings)
    assert suggested == (days_ending(LAST, period), windows)
    assert [each.removals for each in replays.simulate(outputs.settings, *suggested).outcomes] == [1] * len(windows)
