"""`cmspop free`, from Rucio's dumps to its files."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from cmspop.days import days_ending, today
from cmspop.demo.rule_writer import write_rules
from cmspop.popularity.pipeline import POPULARITY
from tests.free.worlds import DAY, DESY, FIRST, FNAL, OLD, OTHER_TAPE, PISA, TAPE, name_of, read_table, updated_rules
from tests.reports.outputs import copy
from tests.support.commands import invoke


def word_of(row):
    return row["dataset"].split("/")[1]


def planned(folder):
    return [(word_of(row), int(row["bytes"])) for row in read_table(folder / "plan.csv")]


def reasons(folder):
    return {word_of(row): row["reason"] for row in read_table(folder / "left_out.csv")}


def test_every_cold_copy_is_planned_or_has_its_reason(world):
    def here(word, **facts):
        return world.copy(world.dataset(word, **facts))

    plain = here("Plain")
    ending = [world.rule(plain), world.rule(plain[:1], "bob"), world.rule(plain, "cy", files=plain[1].files[:1])]
    ending.append(world.rule(here("HalfLocked")[:1]))
    both = world.dataset("TwoSites", size=50)
    ending.append(world.rule(world.copy(both) + world.copy(both, DESY)))
    spread = world.dataset("TwoTapes", size=10, tape=None)
    world.rule(world.copy(spread[:1], TAPE) + world.copy(spread[1:], OTHER_TAPE))
    ending.append(world.rule(world.copy(spread)))

    world.rule(here("Kept"))
    world.rule(here("NoTape", tape=None))
    world.copy(loose := world.dataset("TapeUnlocked", tape=None), TAPE)
    world.rule(world.copy(loose))
    world.rule(world.copy(due := world.dataset("TapeExpires", tape=None), TAPE), expires=DAY + timedelta(999))
    world.rule(world.copy(due))
    here("Unlocked")
    world.rule(here("Locked"), locked=True)
    world.rule(here("NewRule"), created=FIRST)
    world.rule(here("Moving"), child=1)
    world.rule(world.copy(one := world.dataset("OneRule"), OTHER_TAPE) + world.copy(one))
    world.rule(here("WithUsed") + world.copy(world.dataset("Used"), DESY))
    world.read("Used", FIRST)
    world.rule(world.copy(fresh := world.dataset("NewElsewhere")) + world.copy(fresh, DESY, FIRST))
    world.rule(world.copy(test := world.dataset("AtTestElement")) + world.copy(test, "T2_DE_DESY_Test"))
    world.rule((pinned := here("HalfPinned"))[:1], locked=True)
    world.rule(pinned + here("WithHalfPinned"))
    world.publish()
    (keep := world.root / "keep.txt").write_text("/Kep*\n/Typo/Run2023-v1/AOD\n")

    printed, folder = world.free("t2_it_pisa", "--keep", keep)
    assert planned(folder) == [("Plain", 400), ("HalfLocked", 200), ("TwoSites", 200), ("TwoTapes", 40)]
    shared, no_tape_rule = "a rule also locks a copy that must stay", "no lasting rule keeps its copy on tape"
    assert reasons(folder) == {
        "Kept": "on the keep list",
        "NoTape": "not complete on tape",
        "TapeUnlocked": no_tape_rule,
        "TapeExpires": no_tape_rule,
        "Unlocked": "unlocked: Rucio already reclaims it",
        "Locked": "a rule is locked",
        "HalfPinned": "a rule is locked",
        "NewRule": "a rule was made in the window or since",
        "Moving": "a rule is being moved",
        "OneRule": "a rule also locks tape",
    } | dict.fromkeys(["WithUsed", "NewElsewhere", "AtTestElement", "WithHalfPinned"], shared)
    assert sorted(updated_rules(folder)) == sorted(rule.id.hex() for rule in ending)
    assert read_table(folder / "plan.csv")[0] == {
        "dataset": name_of("Plain"),
        "bytes": "400",
        "cumulative_bytes": "400",
        "last_use": "",
        "rule_ids": " ".join(sorted(rule.id.hex() for rule in ending[:3])),
        "accounts": "ann bob cy",
    }
    assert sorted(path.name for path in (folder / "owners").iterdir()) == ["ann.txt", "bob.txt", "cy.txt"]
    assert f"{name_of('TwoSites')} at {DESY}: 200 B" in (folder / "owners/ann.txt").read_text()
    for words in (
        "frees 840 B at T2_IT_Pisa",
        "short of the target of 1 PB",
        "unlocked: 600 B",
        "200 B of cold data at",
    ):
        assert words in printed
    assert "/Typo/Run2023-v1/AOD is on the keep list, but matches no dataset" in printed


def test_the_longest_idle_go_first_and_a_shared_rule_takes_all_its_copies(world):
    copies = {
        word: world.copy(world.dataset(word, size)) for word, size in zip("ABCDEF", [9, 8, 1, 2, 2, 3], strict=True)
    }
    for word in "ABDE":
        world.rule(copies[word], word.lower())
    world.rule(copies["C"] + copies["F"])
    for word, days_before in {"A": 1, "B": 30, "F": 2}.items():
        world.read(word, FIRST - timedelta(days_before))
    world.publish()

    _, folder = world.free()
    assert planned(folder) == [("D", 8), ("E", 8), ("C", 4), ("B", 32), ("F", 12), ("A", 36)]
    assert [row["last_use"] for row in read_table(folder / "plan.csv")][2:4] == ["", f"{FIRST - timedelta(30)}"]
    assert planned(world.free(target="16B")[1]) == [("D", 8), ("E", 8)]
    summary = json.loads(world.free(PISA, "--json", target="17B")[0])
    assert [row["cumulative_bytes"] for row in read_table(folder / "plan.csv")] == ["8", "16", "20", "32"]
    assert (summary["planned_bytes"], summary["short_bytes"], summary["rules"]) == (32, 0, 3)
    assert reasons(folder) == dict.fromkeys("AB", "not needed to reach the target")
    assert sorted(path.name for path in (folder / "owners").iterdir()) == ["ann.txt", "d.txt", "e.txt"]

    (folder / "owners/mine.txt").write_text("not cmspop's")
    world.outputs.lose(POPULARITY, DAY - timedelta(1))
    assert "no cold list" in world.free(code=1)[0]
    assert sorted(path.name for path in folder.rglob("*.*")) == ["mine.txt", "plan.json"]


def test_a_lock_that_cannot_be_explained_keeps_its_copy(world):
    rules = {word: world.rule(world.copy(world.dataset(word))) for word in ("Sound", "Gone", "Hidden")}
    world.rule(rules["Hidden"].replicas, files=rules["Hidden"].replicas[0].files)
    partly = world.rule(world.copy(world.dataset("PartlySeen")) + world.copy(world.dataset("Used"), DESY))
    world.read("Used", DAY)
    dump = world.dump()
    shutil.rmtree(dump / "locks")
    write_rules(scratch := world.root / "later", [rule for rule in world.rules if rule is not rules["Gone"]])
    shutil.copytree(scratch / "rules", dump / "rules", dirs_exist_ok=True)
    seen = [rule for rule in world.rules if rule is not partly]
    write_rules(scratch, [*seen, type(partly)(partly.number, "ann", partly.replicas[:2], OLD)])
    shutil.copytree(scratch / "dataset_locks", dump / "dataset_locks", dirs_exist_ok=True)
    world.run()

    _, folder = world.free()
    assert updated_rules(folder) == [rules["Sound"].id.hex()]
    unexplained = dict.fromkeys(["Gone", "Hidden"], "it has a lock that cannot be explained")
    assert reasons(folder) == unexplained | {"PartlySeen": "not all that a rule locks is known"}


def test_the_table_of_file_locks_is_read_only_when_it_is_needed(world):
    world.rule(replicas := world.copy(world.dataset("A")))
    (world.dump() / "locks/part-m-00000.avro").write_bytes(b"damaged")
    world.run()
    assert planned(world.free()[1]) == [("A", 400)]

    world.rule(replicas, files=replicas[0].files)
    (world.dump() / "locks/part-m-00000.avro").write_bytes(b"damaged")
    assert "locks/part-m-00000.avro" in invoke("phedex", "--root", world.root, "--date", DAY, code=65)


def test_without_the_tables_a_locked_copy_stays_and_there_is_no_script(world):
    world.rule(world.copy(world.dataset("A")))
    shutil.rmtree(world.dump() / "rules")
    world.run()
    printed, folder = world.free()
    assert (planned(folder), reasons(folder)) == ([], {"A": "it has a lock that cannot be explained"})
    assert "has no rules" in printed
    assert not (folder / "rules.sh").exists()


def test_a_newer_replica_day_overrules_the_windows_last(world):
    for word in ("Same", "LostTape", "Grew", "Pinned"):
        world.rule(world.copy(world.dataset(word), FNAL))
    world.publish()
    world.replicas = [
        each for each in world.replicas if (each.block.dataset.name, each.node) != (name_of("LostTape"), TAPE)
    ]
    world.rule(world.rules[-1].replicas, locked=True)
    world.replicas = [
        type(each)(each.block, FNAL, DAY) if (each.block.dataset.name, each.node) == (name_of("Grew"), FNAL) else each
        for each in world.replicas
    ]
    world.dump(DAY + timedelta(1))
    world.run(DAY + timedelta(1))
    _, folder = world.free("T1_US_FNAL", "--date", DAY)
    assert planned(folder) == [("Same", 400)]
    assert reasons(folder) == {"LostTape": "not complete on tape", "Pinned": "a rule is locked"}


def test_a_day_of_phedex_lists_copies(world):
    day = DAY.replace(year=2017)
    world.outputs.watch(days_ending(day, 5))
    world.outputs.replicas(day, [copy(name_of(word), 7, PISA) for word in "AB"], on_tape=[name_of("A")], released=True)
    _, folder = world.free()
    assert (folder / "plan.csv").read_text().splitlines()[1:] == [f"{name_of('A')},7,7,,,"]
    assert reasons(folder) == {"B": "not complete on tape"}
    assert sorted(path.name for path in folder.iterdir()) == ["left_out.csv", "plan.csv", "plan.json"]
    (keep := world.root / "keep.txt").touch()
    assert "keep.txt names no dataset" in world.free(PISA, "--keep", keep)[0]
    assert "did you mean T2_IT_Pisa" in world.free("T2_IT_Pisaa", code=1)[0]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_text_from_rucio_stays_text_and_no_life_is_lengthened(world, shell):
    odd = "../$(touch ran)`touch ran`\ntouch ran\x1b[2J"
    due = world.rule(world.copy(world.dataset("Due")), expires=today() + timedelta(13))
    changed, gone = (world.rule(world.copy(world.dataset(word))) for word in ("ChangedSince", "Gone"))
    plain = world.rule(world.copy(world.dataset("Odd;touch ran")), odd, comment=f"=1+1\nRule {odd}")
    later = world.rule(world.copy(world.dataset("Later")), "=cmd", expires=today() + timedelta(16))
    world.publish()
    _, folder = world.free()

    ends = {changed: datetime.now(UTC) + timedelta(13), later: datetime.now(UTC) + timedelta(16)}
    shown = "".join(f'{rule.id.hex()}) echo "Expires at:  {end:%F %T}";;\n' for rule, end in ends.items())
    (client := world.root / "rucio").write_text(
        '#!/bin/sh\nif [ "$2" = update ]; then echo "$*" >> calls; exit; fi\n'
        f'case "$3" in\n{shown}{gone.id.hex()}) exit 1;;\n*) echo "Expires at:  None";;\nesac\n'
    )
    client.chmod(0o755)

    def run():
        path = {"PATH": f"{world.root}:{os.environ['PATH']}"}
        return subprocess.run([shell, "rules.sh"], cwd=folder, env=path, capture_output=True, text=True)

    assert (done := run()).returncode == 1
    assert done.stderr == f"The rule {gone.id.hex()} was not changed.\n1 of 5 rules could not be changed.\n"
    expected = [f"rule update {rule.id.hex()} --lifetime 1209600" for rule in (later, plain)]
    assert (folder / "calls").read_text().splitlines() == expected
    assert due.id.hex() not in updated_rules(folder)
    assert not list(world.root.rglob("ran"))

    [notice] = (folder / "owners").glob("%2E.%2F*.txt")
    assert "\x1b" not in notice.read_text()
    assert [line for line in notice.read_text().splitlines() if line.startswith("Rule")] == [f"Rule {plain.id.hex()}"]
    assert "'=cmd" in [row["accounts"] for row in read_table(folder / "plan.csv")]

    (clock := world.root / "date").write_text(f"#!/bin/sh\necho {int(datetime.now(UTC).timestamp()) + 8 * 86400}\n")
    clock.chmod(0o755)
    assert "make a new one" in run().stderr
    assert (folder / "calls").read_text().splitlines() == expected
