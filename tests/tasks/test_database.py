import random
from datetime import date

import pytest
from sqlalchemy import event, make_url
from sqlalchemy.dialects import oracle

from cmspop.errors import CmspopError
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.database import open_database, read_documents, tasks_changed_on
from cmspop.tasks.updating import sync
from tests.servers.postgres import postgres
from tests.tasks import world
from tests.tasks.production_db import ProductionDb
from tests.tasks.targets import stored

DAY = date(2024, 3, 5)


def synced(db, target):
    sync(TasksSettings(source=db.url, target=target), [DAY])
    return stored(target)


def test_with_no_service_the_database_s_fields_are_indexed(db, target):
    documents = synced(db, target)
    waiting = {"input_events": 10000, "_update_required": True, "_waiting_for": ["Rucio", "archive"]}
    assert documents[103] == world.RECO_FROM_DATABASE | waiting
    assert documents[102]["processed_events"] == 9000
    assert documents[104]["chain_data"] == [101, 102, 103, 104]
    assert set(stored(target, "production_tasks")) == {102, 103, 105, world.HITS, world.AOD, world.GONE}
    assert set(stored(target, "analysis_tasks")) == {104, f"{world.OPEN}/"}


def test_a_task_with_no_request_step_or_parameters_is_indexed(db, file_target):
    assert synced(db, file_target)[105] == {
        "taskid": 105,
        "task_timestamp": "05-03-2024 00:00:00",
        "chain_data": [105],
        "chain_id": 105,
        "phys_category": ["Uncategorized"],
        "relation": {"name": "task"},
        "_update_required": True,
        "_waiting_for": ["archive"],
    }


def test_each_spelling_of_a_time_falls_in_its_own_day(empty_db, file_target):
    inside = ["2024-03-05", "2024-03-05 00:00:00", "2024-03-05T00:00:00", "2024-03-05T23:59:59.999999"]
    outside = ["2024-03-04T23:59:59", "2024-03-06", "2024-03-06 00:00:00", "2024-03-06 00:00:00.000000", None]
    for taskid, timestamp in enumerate(inside + outside, 1):
        empty_db.add_task(taskid, timestamp=timestamp)
    assert set(synced(empty_db, file_target)) == {1, 2, 3, 4}


def test_a_time_that_is_not_one_is_named(empty_db, file_target):
    empty_db.add_task(1, endtime="05/03/2024")
    with pytest.raises(CmspopError, match="05/03/2024"):
        synced(empty_db, file_target)


@pytest.mark.parametrize("seed", range(3))
def test_chains_follow_random_parents_across_days_spellings_and_cycles(empty_db, file_target, seed):
    chance, ids = random.Random(seed), range(1, 701)
    parents = {n: chance.choice([None, n, chance.choice(ids), max(n - 1, 1), max(n - 1, 1)]) for n in ids}
    parents |= {1: 2, 2: 3, 3: 1}
    today = {1, *chance.sample(ids, 600)}

    def spelt(name):
        return chance.choice(["", "mc:"]) + name + chance.choice(["", "/"])

    def input_of(n):
        return parents[n] and spelt(f"mc.{parents[n]}.AOD" + chance.choice(["", f"_tid{parents[n]}_00"]))

    empty_db.insert("t_production_dataset", *({"taskid": n, "name": spelt(f"mc.{n}.AOD_tid{n}_00")} for n in ids))
    times = {n: "2024-03-05 01:00:00" if n in today else "2020-01-01 00:00:00" for n in ids}
    empty_db.insert(
        "t_production_task", *({"taskid": n, "timestamp": times[n], "primary_input": input_of(n)} for n in ids)
    )

    def chain(n, below=()):
        return list(below) if n is None or n in below else chain(parents[n], (n, *below))

    found = {n: task["chain_data"] for n, task in synced(empty_db, file_target).items()}
    assert found == {n: chain(n) for n in today}
    assert found[1] == [3, 2, 1]


def test_a_container_s_parent_is_the_first_task_that_filled_it(empty_db, file_target):
    empty_db.add_task(1, ["mc.EVNT.e1_e2_tid1_00"])
    empty_db.add_task(3, ["mc.EVNT.e1_tid3_00"])
    empty_db.add_task(2, ["mc.EVNT.e1_tid2_00"])
    empty_db.add_task(4, primary_input="mc.EVNT.e1/")
    assert synced(empty_db, file_target)[4]["chain_data"] == [2, 4]


def test_the_queries_compile_for_oracle_with_its_schemas_and_no_quoted_name(db):
    queries = []
    with open_database(TasksSettings(source=db.url)) as connection:
        event.listen(connection, "before_execute", lambda _, query, *rest: queries.append(query))
        read_documents(connection, tasks_changed_on(connection, DAY))
    sql = "\n".join(str(query.compile(dialect=oracle.dialect())) for query in queries)
    assert "atlas_deft.t_production_task.timestamp" in sql
    assert "atlas_panda.jedi_datasets" in sql
    assert '"' not in sql


@pytest.mark.services
def test_postgresql_with_schemas_gives_the_same_documents(db, tmp_path):
    with postgres() as url:
        world.fill_database(ProductionDb(url))
        address, target = make_url(url), str(tmp_path / "postgres.jsonl")
        (tmp_path / "password").write_text(f"{address.password}\n")
        source = url.replace(f":{address.password}@", "@")
        sync(TasksSettings(source=source, source_password_file=str(tmp_path / "password"), target=target), [DAY])
        with pytest.raises(CmspopError, match="password authentication failed") as refused:
            sync(TasksSettings(source=url.replace(address.password, "wrong-secret"), target=target), [DAY])
    assert "wrong-secret" not in str(refused.value)
    assert stored(target) == synced(db, str(tmp_path / "sqlite.jsonl"))


@pytest.mark.parametrize("password", ["p@Secret99", "p@x/Secret99", "p@Secret99?x"])
def test_a_password_with_a_raw_at_sign_is_refused_unshown(password):
    url = f"postgresql://reader:{password}@127.0.0.1/db"
    with pytest.raises(CmspopError, match="write it as %40") as refused, open_database(TasksSettings(source=url)):
        pass
    assert "Secret99" not in str(refused.value)
