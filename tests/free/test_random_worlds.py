"""The plans of all sites, carried out at once on random grids whose tables disagree."""

import random
import shutil
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import timedelta

import pytest

from cmspop.demo.rule_writer import write_rules
from tests.free.worlds import DAY, DISKS, FIRST, OLD, OTHER_TAPE, TAPE, name_of, read_table, updated_rules


def populate(world, dice):
    """Returns the datasets that are in use or kept, and the keep list."""
    wanted, keep, all_copies = set(), [], []
    for word in (f"D{number}" for number in range(150)):
        blocks = world.dataset(word, dice.randrange(1, 1000), dice.randint(1, 3), tape=None)
        for tape in dice.sample([TAPE, OTHER_TAPE], dice.choice([0, 1, 1, 1, 1, 2])):
            copy = world.copy(blocks[dice.random() < 0.1 :], tape, absent_files=dice.random() < 0.05)
            if copy and dice.random() < 0.9:
                world.rule(copy, expires=DAY + timedelta(400) if dice.random() < 0.05 else None)
                all_copies += [copy] * (dice.random() < 0.1)
        for node in dice.sample(DISKS, dice.randint(1, 3)):
            created = FIRST if dice.random() < 0.05 else OLD
            all_copies.append(
                world.copy(blocks[: dice.randint(1, 4)], node, created, absent_files=dice.random() < 0.05)
            )
        if dice.random() < 0.2:
            wanted.add(name_of(word))
            world.read(word, DAY - timedelta(dice.randrange(5))) if dice.random() < 0.7 else keep.append(name_of(word))
    for copy in all_copies:
        for _ in range(dice.choice([0, 1, 1, 1, 2, 3])):
            held = {*dice.choice([copy, copy, copy[:1]]), *(dice.choice(all_copies) if dice.random() < 0.2 else [])}
            world.rule(
                sorted(held, key=repr),
                dice.choice(["ann", "transfer_ops", "t2_local"]),
                FIRST if dice.random() < 0.04 else OLD,
                locked=dice.random() < 0.04,
                files=tuple(each.block.files[1] for each in held) if dice.random() < 0.1 else None,
            )
    return wanted, keep


def disturb(world, dump, dice):
    """Each table misses some rules, and some locks of others. Rules on tape are left whole."""
    for table in ("dataset_locks", "locks", "rules"):
        rules = []
        for rule in world.rules:
            chance = 1 if all(each.node not in DISKS for each in rule.replicas) else dice.random()
            if chance > 0.03:
                rules.append(replace(rule, replicas=rule.replicas[1:]) if chance < 0.1 and table != "rules" else rule)
        write_rules(world.root / "other", rules)
        shutil.copytree(world.root / "other" / table, dump / table, dirs_exist_ok=True)


def locked(rules):
    """The bytes of each (dataset, node, file) that has arrived and that these rules lock."""
    locks = ((name, each) for rule in rules for name, each in rule.locks() if name in each.files)
    return {(each.block.dataset.name, each.node, name): each.block.file_bytes for name, each in locks}


def simple_cases(world, wanted, is_safe):
    """The copies whose rules lock nothing else and have nothing against them. A plan must not leave these out."""
    rules = defaultdict(list)
    for rule in world.rules:
        for place in (places := {(each.block.dataset.name, each.node) for each in rule.replicas}):
            is_old = {rule.created, *(each.created for each in rule.replicas)} == {OLD}
            rules[place].append(len(places) == 1 and is_old and not rule.locked)
    return {(name, node) for (name, node), own in rules.items() if all(own) and name not in wanted and is_safe(name)}


@pytest.mark.parametrize(("seed", "mishap"), list(enumerate([None, "dataset_locks", "locks", "skew", "skew"])))
def test_no_file_loses_its_last_copy_and_no_dataset_in_use_loses_any(world, seed, mishap):
    dice = random.Random(seed)
    wanted, keep = populate(world, dice)
    dump = world.dump()
    if mishap == "skew":
        disturb(world, dump, dice)
    elif mishap:
        shutil.rmtree(dump / mishap)
    world.run()
    (keep_file := world.root / "keep.txt").write_text("\n".join(keep))
    before, ended, planned = locked(world.rules), set(), set()

    for node in DISKS:
        for target in (f"{dice.randrange(1, 30_000)}B", "1PB"):
            _, folder = world.free(node, "--keep", keep_file, target=target)
            own = set(updated_rules(folder))
            after, unlocked = locked(rule for rule in world.rules if rule.id.hex() not in own), Counter()
            for name, place, file in before.keys() - after.keys():
                unlocked[name] += before[name, place, file] * (place == node)
            assert {row["dataset"]: int(row["bytes"]) for row in read_table(folder / "plan.csv")} == +unlocked
        ended |= own
        planned |= {(name, node) for name in +unlocked}

    lasting = locked(rule for rule in world.rules if rule.id.hex() not in ended and not rule.expires)
    on_tape = {file for _, node, file in lasting if node not in DISKS}
    recent = {(each.block.dataset.name, each.node) for each in world.replicas if each.created == FIRST}
    lost = before.keys() - locked(rule for rule in world.rules if rule.id.hex() not in ended).keys()
    assert len(lost) > 50
    for name, node, _ in lost:
        assert node in DISKS
        assert name not in wanted
        assert (name, node) not in recent
        assert all(file in on_tape for block in world.blocks if block.dataset.name == name for file in block.files)
    assert not any(rule.locked or rule.created == FIRST for rule in world.rules if rule.id.hex() in ended)

    def is_safe(name):
        files = [file for block in world.blocks if block.dataset.name == name for file in block.files]
        return any(all((name, tape, file) in lasting for file in files) for tape in (TAPE, OTHER_TAPE))

    if mishap in (None, "dataset_locks"):
        is_held = {(name, node) for name, node, _ in before if node in DISKS}
        assert simple_cases(world, wanted, is_safe) & is_held <= planned
