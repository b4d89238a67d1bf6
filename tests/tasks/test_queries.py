"""Both kinds of catalogue give the same answers."""

import random
from datetime import date

import pytest

from cmspop.errors import CmspopError
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks import queries
from cmspop.tasks.catalogue import open_catalogue
from cmspop.tasks.documents import output_document, task_document
from cmspop.tasks.updating import sync
from tests.tasks import world


def synced(db, target):
    settings = TasksSettings(source=db.url, target=target)
    sync(settings, [date(2024, 3, 5)])
    return open_catalogue(settings, "read")


def found(catalogue, *words):
    return [task["taskid"] for task in queries.search(catalogue, words, 1000)[0]]


def test_search(db, target):
    expected = {
        "TTBAR": [103, 102],
        "410470": [104, 103, 102],
        "damp258p75.sim": [102],
        "ttbar  recon": [103],
        "v1": [104],
        "105": [105],
        "pair mc20A prodsys higgs": [103],
        "prods": [],
        "susy5": [103],
        f"{world.SCOPE}:{world.HITS}/": [102],
        "ttbar ntuples": [],
    }
    with synced(db, target) as catalogue:
        assert {words: found(catalogue, words) for words in expected} == expected
        (newest,), total = queries.search(catalogue, ["ttbar"], 1)
    assert total == 2
    assert [output["datasetname"] for output in newest["output_datasets"]] == [world.AOD, world.GONE]


def test_what_is_typed_is_never_query_syntax(db, target):
    db.add_task(1, taskname="odd.a*b.(c)")
    with synced(db, target) as catalogue:
        for typed in [
            "tt*",
            "t?",
            "?",
            "status:done",
            "ttbar OR v1",
            "-ttbar",
            '"ttbar',
            "\\",
            "/.*/",
            "%",
            "'--",
            "{}",
        ]:
            assert found(catalogue, typed) == [], typed
        assert found(catalogue, "*") == found(catalogue, "a*b", "(c)") == [1]


def test_any_part_of_a_name_finds_exactly_the_tasks_that_have_it(empty_db, target):
    chance = random.Random(9)
    names = {n: "".join(chance.choices("abAB_.-*", k=25)) for n in range(1, 81)}
    empty_db.insert("t_production_task", *({"taskid": n, "timestamp": world.DAY, "taskname": names[n]} for n in names))
    with synced(empty_db, target) as catalogue:
        for name in names.values():
            part = name[chance.randrange(20) :][: chance.randint(1, 8)]
            assert found(catalogue, part) == [n for n in reversed(names) if part.lower() in names[n].lower()], part


def test_chain_shows_branches_cycles_and_tasks_that_were_never_synced(db, target):
    db.add_task(110, primary_input=world.EVNT, status="running")
    db.add_task(1, ["one"], primary_input="two", status="done")
    db.add_task(2, ["two"], primary_input="one", status="failed")
    with synced(db, target) as catalogue:
        tree, cycle = ([(m["taskid"], m["parent"], m["status"]) for m in queries.chain(catalogue, n)] for n in (103, 1))
        with pytest.raises(CmspopError, match="task 101 is not in the catalogue"):
            queries.chain(catalogue, 101)
    assert tree == [(101, None, None), (102, 101, "done"), (103, 102, "done"), (104, 103, None), (110, 101, "running")]
    assert cycle == [(2, None, "failed"), (1, 2, "done")]


def test_stats_are_exact_and_say_what_they_lack(target):
    documents = []

    def add(*outputs, **fields):
        fields = {"taskid": len(documents) + 1, "campaign": "MC23", "_update_required": False} | fields
        documents.append(task := task_document("production_tasks", fields))
        for n, output in enumerate(outputs):
            documents.append(
                output_document(task, {"datasetname": f"d{task.id}.{n}", "_update_required": False} | output)
            )

    kept, gone = {"bytes": 2**53 + 1, "deleted": False}, {"bytes": 7, "deleted": True}
    shared = {"datasetname": "shared", "bytes": 100, "deleted": False}
    add(kept, gone, shared, step_name="Reco", total_events=5, input_events=6, toths06=30, toths06_failed=10)
    add(kept, kept, shared, {"bytes": -1, "deleted": True}, step_name="Reco", total_events=50, toths06=300)
    add(kept, step_name="Reco", status="aborted", total_events=500, toths06=3000)
    add(kept, step_name="Reco", campaign="MC23 extension", total_events=5000)
    add({"_update_required": True}, step_name="Evgen", campaign="Other", subcampaign="mc23")
    for n in range(12):
        add(step_name=f"Step {n:02}")
    add()
    settings = TasksSettings(target=target)
    with open_catalogue(settings, "create") as catalogue:
        catalogue.update(documents, lambda fields, _: fields)
    with open_catalogue(settings, "read") as catalogue:
        rows = queries.campaign_stats(catalogue, "MC23")
        with pytest.raises(CmspopError, match="no task of the campaign"):
            queries.campaign_stats(catalogue, "MC*")
    assert [row["step"] for row in rows] == ["Evgen", "Reco", *(f"Step {n:02}" for n in range(12)), None]
    assert list(rows[0].values()) == ["Evgen", 1, None, None, None, None, None, 1, 0]
    assert list(rows[1].values()) == ["Reco", 2, 6, 55, 3 * (2**53 + 1) + 100, 330, 10, 0, 1]
