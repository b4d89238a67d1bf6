"""Rucio's traces, as signs of use."""

import json
import random
from collections import Counter
from datetime import timedelta

import pytest

from cmspop.demo.archive_writer import ArchiveWriter
from cmspop.demo.part_files import write_monit
from tests.support.archives import BLOCKS, FILE, JETS, JETS_BLOCK, MUON, read_csv, read_summary, settings_file
from tests.support.archives import PRESENT_DAY as DAY
from tests.support.commands import invoke

pytestmark = pytest.mark.usefixtures("spark")


def write_traces(root, traces, day=DAY):
    writer = ArchiveWriter(root)
    writer.dbs(BLOCKS, day + timedelta(1))
    write_monit(writer.monit_folder("cms_rucio/raw/tracer", day), traces)


def summarise(root, traces):
    write_traces(root, traces)
    invoke("traces", "--root", root, "--date", DAY)
    folder = root / f"cms/traces/{DAY:%Y/%m/%d}"
    rows = {(row["dataset"], row["site"]): int(row["traces"]) for row in read_csv(folder)}
    return rows, read_summary(folder)["streams"]["traces"]


def states(*flags):
    days = f"{DAY - timedelta(1)}-{DAY + timedelta(1)}"
    return [
        day["state"] for day in json.loads(invoke("status", *flags, "--date", days, "--dag", "cms_traces", "--json"))
    ]


def test_each_way_to_name_a_dataset(tmp_path):
    touch = {"eventType": "touch", "scope": "cms", "remoteSite": "T1_US_FNAL_Disk", "account": None}
    rows, counts = summarise(
        tmp_path,
        [
            touch | {"filename": FILE},
            touch | {"name": f"cms:{FILE}", "dataset": MUON.name, "datasetScope": "cms"},
            touch | {"dataset": JETS_BLOCK.name, "remoteSite": "T2_US_MIT, T2_DE_DESY"},
            {"name": f"cms:{JETS.name}"},
            touch | {"eventType": "download", "filename": FILE, "dataset": "/Analysis/mine/USER"},
            touch | {"filename": "/store/user/alogin/tree.root"},
            touch | {"eventType": "get_es", "filename": FILE},
            {"eventType": "put_sm"},
        ],
    )
    assert rows == {
        (MUON.name, "T1_US_FNAL"): 3,
        (JETS.name, "T2_DE_DESY T2_US_MIT"): 1,
        (JETS.name, "UNKNOWN"): 1,
        ("/Analysis/mine/USER", "T1_US_FNAL"): 1,
    }
    assert [counts[name] for name in ("records", "counted", "uncatalogued", "not_a_read")] == [8, 5, 1, 2]


@pytest.mark.parametrize("seed", [1, 2])
def test_random_traces_give_the_sums_of_the_reference(tmp_path, seed):
    dice, traces, expected = random.Random(seed), [], Counter()
    is_use = dict.fromkeys(["get", "get_sm", "get_sm_a", "sm_get", "download", "touch"], True)
    is_use |= dict.fromkeys(["get_es", "sm_get_es", "upload", "put_sm", "deletion-done"], False)
    for number in range(400):
        block, event, site = dice.choice(BLOCKS), dice.choice(list(is_use)), dice.choice(["T2_A", "T2_B"])
        file = dice.choice(block.files)
        naming = dice.choice([{"filename": file}, {"name": file, "dataset": block.name}, {"dataset": block.name}])
        traces.append({"eventType": event, "remoteSite": site, "uuid": number} | naming)
        expected[block.dataset.name, site] += is_use[event]
    assert summarise(tmp_path, traces)[0] == expected


def test_a_renamed_name_fails_the_day(tmp_path):
    write_traces(tmp_path, [{"eventType": "get", "filename": FILE}, {"eventType": "get", "lfn": FILE}])
    assert "lack the fields filename" in invoke("traces", "--root", tmp_path, "--date", DAY, code=65)
    assert states("--root", tmp_path) == ["failed", "waiting"]


def test_it_idles_before_the_first_traces_and_after_they_are_retired(tmp_path):
    assert "nothing to do" in invoke("traces", "--root", tmp_path, "--date", DAY)
    assert states("--root", tmp_path) == []
    summarise(tmp_path, [{"eventType": "get", "filename": FILE}])
    assert states("--root", tmp_path) == ["done", "waiting"]
    assert states("--config", settings_file(tmp_path, root=tmp_path, retired={"traces": DAY})) == ["done"]


def add_small_file(root, name, *traces):
    folder = ArchiveWriter(root).monit_folder("cms_rucio/raw/tracer", DAY)
    (folder / f"{name}.json").write_text("".join(json.dumps({"data": trace}) + "\n" for trace in traces))


def test_small_files_that_are_twins_or_hold_one_nameless_trace_are_no_damage(tmp_path):
    write_traces(tmp_path, [{"eventType": "get", "filename": FILE}] * 200)
    for number in range(6):
        add_small_file(tmp_path, f"twin-{number}", {"eventType": "touch", "dataset": JETS.name})
    add_small_file(tmp_path, "odd", {"eventType": "get"})
    invoke("traces", "--root", tmp_path, "--date", DAY)
    folder = tmp_path / f"cms/traces/{DAY:%Y/%m/%d}"
    assert {row["dataset"]: row["traces"] for row in read_csv(folder)} == {MUON.name: "200", JETS.name: "1"}
    counts = read_summary(folder)["streams"]["traces"]
    assert [counts[name] for name in ("records", "counted", "duplicate", "unreadable")] == [207, 201, 5, 1]
    assert states("--root", tmp_path) == ["done", "waiting"]

    (ArchiveWriter(tmp_path).monit_folder("cms_rucio/raw/tracer", DAY) / "odd.json").write_bytes(b"\x1f\x8b\x08\n")
    assert "odd.json" in invoke("traces", "--root", tmp_path, "--date", DAY, "--force", code=65)


def test_a_day_that_has_lost_its_summary_is_not_taken_for_cmssparks(tmp_path):
    summarise(tmp_path, [{"eventType": "get", "filename": FILE}])
    (tmp_path / f"cms/traces/{DAY:%Y/%m/%d}/_summary.json").unlink()
    assert states("--root", tmp_path) == ["ready", "waiting"]
