"""Who holds the cold data: in `cold`, in MONIT and on the scrutiny plot."""

import json
from datetime import timedelta

import pytest

from cmspop.days import midnight_ms
from cmspop.errors import CmspopError
from cmspop.monit import delivery
from tests.free.worlds import DAY, DAYS, DESY, PISA, TAPE, name_of, read_table
from tests.support.airflow import run_dag
from tests.support.archives import settings_file
from tests.support.commands import invoke

AMOUNTS = ["datasets", "bytes", "locked_bytes", "unlocked_bytes", "never_expiring_bytes", "bytes_on_tape"]


@pytest.fixture
def owned(world):
    """Each dataset has two blocks, of two files."""
    soon = DAY + timedelta(9)
    shared = world.copy(world.dataset("Shared", 1000))
    world.rule(shared, "transfer_ops", subscription="Keep AOD", expires=soon)
    world.rule(shared[:1], "transfer_ops")
    world.rule(shared[:1], "jsmith")
    world.rule(
        world.copy(world.dataset("Half", 100, tape=None))[:1], "jsmith", expires=soon, activity="Analysis TapeRecall"
    )
    part = world.dataset("PartOnTape", 10, tape=None)
    world.rule(world.copy(part[:1], TAPE))
    world.rule(world.copy(part, DESY), "t2_de_desy_LOCAL_users")
    world.rule(world.copy(world.dataset("Output", 1), DESY), "wmcore_output")
    world.rule(world.copy(world.dataset("Used", 10_000)), "jsmith")
    world.read("Used", DAY)
    world.read("Output", DAY - timedelta(10))
    world.dump()
    return world


def test_cold_adds_up_by_place_tape_and_owner(owned):
    owned.run(watched=90)
    printed = invoke("cold", "--root", owned.root, "--days", DAYS, "--fout", owned.root / "out")
    rows = read_table(owned.root / "out/totals.csv")
    totals = {(row["by"], row["name"]): [int(row[n]) for n in AMOUNTS] for row in rows if row["days"] == str(DAYS)}
    everything, unlocked = [4, 4444, 4244, 200, 2044, 4004], [1, 200, 0, 200, 0, 0]
    assert totals == {
        ("all", "all"): everything,
        ("tier", "AOD"): everything,
        ("site", PISA): [2, 4400, 4200, 200, 2000, 4000],
        ("site", DESY): [2, 44, 44, 0, 44, 4],
        ("tape", "complete"): [2, 4004, 4004, 0, 2004, 4004],
        ("tape", "none"): [1, 400, 200, 200, 0, 0],
        ("tape", "partial"): [1, 40, 40, 0, 40, 0],
        ("category", "DM policies"): [1, 4000, 4000, 0, 2000, 4000],
        ("category", "User"): [1, 2000, 2000, 0, 2000, 2000],
        ("category", "Crab"): [1, 200, 200, 0, 0, 0],
        ("category", "Local"): [1, 40, 40, 0, 40, 0],
        ("category", "Production"): [1, 4, 4, 0, 4, 4],
        ("account", "transfer_ops"): [1, 4000, 4000, 0, 2000, 4000],
        ("account", "jsmith"): [2, 2200, 2200, 0, 2000, 2000],
        ("account", "t2_de_desy_LOCAL_users"): [1, 40, 40, 0, 40, 0],
        ("account", "wmcore_output"): [1, 4, 4, 0, 4, 4],
        ("subscription", "Keep AOD"): [1, 4000, 4000, 0, 0, 4000],
        ("subscription", "(no subscription)"): [4, 2244, 2244, 0, 2044, 2004],
    } | {(by, "(unlocked)"): unlocked for by in ("category", "account", "subscription")}
    assert {row["days"]: row["bytes"] for row in rows if row["by"] == "all"} == {"5": "4444", "90": "4440"}
    assert ("DM policies" in printed, "jsmith" in printed) == (True, False)
    chosen = invoke("cold", "--root", owned.root, "--days", DAYS, "--by", "account", "--by", "subscription")
    assert [word in chosen for word in ("DM policies", "jsmith", "Keep AOD")] == [False, True, True]
    at_desy = json.loads(invoke("cold", "--root", owned.root, "--days", DAYS, "--site", DESY, "--json"))["breakdown"]
    assert [row["name"] for row in at_desy if row["by"] == "category"] == ["Local", "Production"]


def test_the_totals_reach_monit_once_and_name_no_account(owned, monkeypatch):
    owned.run(watched=90)
    sent = owned.root / "monit.jsonl"
    command = ["send-totals", "--root", owned.root, "--amq", f"file://{sent}"]
    assert "reports.totals_type" in invoke(*command, code=1)
    command += ["--config", settings_file(owned.root, reports={"totals_type": "cms_cold"})]

    def fail_after_one_batch(path, batch, append=delivery._append):
        if path.exists():
            raise CmspopError("the connection was lost")
        append(path, batch)

    with monkeypatch.context() as patch:
        patch.setattr(delivery, "BATCH", 4)
        patch.setattr(delivery, "_append", fail_after_one_batch)
        invoke(*command, code=1)
    owned.outputs.accesses(DAY + timedelta(1), [("aaa", name_of("Half"), 1)])
    assert "resuming after 4" in invoke(*command)
    assert "already sent" in invoke(*command)

    documents = [json.loads(line) for line in sent.read_text().splitlines()]
    assert len({each["metadata"]["_id"] for each in documents}) == len(documents) == 15
    assert {(each["metadata"]["type"], each["timestamp"], each["days"]) for each in documents} == {
        ("cms_cold", midnight_ms(DAY), 90)
    }
    assert sum(each["bytes"] for each in documents if each["by"] == "tape") == 4440
    assert "no cold list" in invoke(*command, "--resend")  # Of the two longer windows.
    again = [json.loads(line) for line in sent.read_text().splitlines()[15:]]
    assert [(each["revision"], each["bytes"]) for each in again if each["by"] == "all"] == [(2, 4040)]
    exported = [owned.root / f"cms/phedex/{DAY:%Y/%m/%d}" / name for name in ("part-00000.csv", "_summary.json")]
    for path in (sent, *exported):
        assert "jsmith" not in path.read_text()


def test_the_scrutiny_plot_of_one_owner_or_site(owned):
    owned.run(watched=31)

    def total(*options):
        options += ("--root", owned.root, "--date", DAY, "--months", 1, "--fout", owned.root / "plot", "--json")
        return sum(json.loads(invoke("scrutiny", *options))["windows"][0]["bars"].values())

    assert total("--owner", "dm policies") == 4000
    assert total("--owner", "User", "--site", PISA) == 42_000
    assert total("--site", DESY.lower()) == 44


def test_the_dag_sends_the_totals_only_with_the_setting(owned):
    owned.run(watched=90)
    settings = {"root": owned.root, "credentials": f"file://{owned.root}/monit.jsonl"}
    assert run_dag(owned.root, settings, "cms_cold_totals", DAY).states["send_totals"] == "skipped"
    run = run_dag(owned.root, settings | {"reports": {"totals_type": "cms_cold"}}, "cms_cold_totals", DAY)
    assert run.states["send_totals"] == "success", run.log
    assert len((owned.root / "monit.jsonl").read_text().splitlines()) == 15
