"""Syncs and repairs with real Rucio and a real job archive, into both kinds of catalogue."""

import json
import os
from datetime import date, timedelta

import msgspec
import pytest
from msgspec.structs import replace
from opensearchpy import OpenSearch
from rucio.common.config import clean_cached_config

from cmspop.clients.rucio import RucioServer
from cmspop.days import today
from cmspop.errors import CmspopError
from cmspop.tasks.updating import EVERYTHING, repair, share_of, sync
from tests.servers.process import free_port
from tests.support.commands import cmspop
from tests.tasks import targets, world
from tests.tasks.job_archive import fill_archive
from tests.tasks.targets import stored

pytestmark = pytest.mark.services
DAYS = [date(2024, 3, 5)]


def values(fields, *names):
    return tuple(fields.get(name) for name in names)


def test_every_field_of_both_documents(all_services):
    outcome = sync(all_services, DAYS)
    documents = stored(all_services.target)
    assert str(outcome) == "4 tasks and 4 output datasets: 8 documents written, 0 incomplete"
    assert documents[103] == world.RECO
    assert documents[world.AOD] == world.RECO_OUTPUT

    assert values(documents[world.GONE], "bytes", "events", "deleted") == (-1, None, True)
    assert values(documents[104], "input_bytes", "primary_input_deleted") == (-1, True)
    assert values(documents[f"{world.OPEN}/"], "bytes", "events", "deleted") == (42, None, False)
    assert values(documents[102], "hs06", "toths06", "toths06_finished", "toths06_failed") == (None, 40, 40, None)
    assert values(documents[105], "input_bytes", "primary_input_deleted", "toths06") == (None, None, None)
    assert sync(all_services, DAYS).changed == repair(all_services, EVERYTHING).changed == 0


def test_only_the_named_rucio_cfg_is_used_and_the_environment_is_left_alone(all_services, tmp_path, monkeypatch):
    (other := tmp_path / "other.cfg").write_text(f"[client]\nrucio_host = http://127.0.0.1:{free_port()}\n")
    monkeypatch.setenv("RUCIO_CONFIG", str(other))
    clean_cached_config()
    before = dict(os.environ)
    assert sync(all_services, DAYS).incomplete == 0
    assert os.environ == before
    assert RucioServer().url in other.read_text()
    clean_cached_config()


def test_a_sync_without_rucio_and_a_repair_end_like_a_sync_with_it(all_services, rucio_server, ami):
    sync(all_services, DAYS)
    complete = stored(all_services.target)
    with rucio_server.stopped():
        assert sync(all_services, DAYS).incomplete == 7
        marked = {"_update_required": True, "_waiting_for": ["Rucio"]}
        assert stored(all_services.target) == {k: v if k == 105 else v | marked for k, v in complete.items()}

        targets.empty(all_services.target)
        sync(all_services, DAYS)
        assert values(stored(all_services.target)[world.AOD], "bytes", "deleted") == (None, None)
        assert stored(all_services.target)[103]["input_events"] == 10000
        with pytest.raises(CmspopError, match="Rucio did not answer"):
            repair(all_services)
    ami.commands.clear()
    assert repair(replace(all_services, source=None)).incomplete == 0
    assert stored(all_services.target) == complete
    assert ami.commands == []


def test_a_later_deletion_is_seen_within_the_recheck_days_and_keeps_the_size(all_services, db, rucio_server, tmp_path):
    name = f"user.tester.{tmp_path.name}"
    world.add_to_rucio(rucio_server.client(), "user.tester", name, [(5, 2)])
    db.add_task(200, [name])
    sync(all_services, DAYS)
    world.delete_from_rucio(rucio_server, name)

    settings = replace(all_services, recheck_days=3)
    assert repair(settings, share_of(today() - timedelta(4), settings)).tasks == 0
    outcomes = [repair(settings, share_of(today() - timedelta(n), settings)) for n in range(3)]
    assert sorted(outcome.tasks for outcome in outcomes) == [1, 2, 2]
    assert values(stored(settings.target)[name], "bytes", "events", "deleted", "_update_required") == (
        5,
        2,
        True,
        False,
    )


def test_another_input_does_not_inherit_the_old_one_s_size(all_services, db):
    sync(all_services, DAYS)
    db.run("UPDATE t_production_task SET primary_input = 'mc.other', endtime = NULL WHERE taskid = 103")
    sync(replace(all_services, rucio_config=None, archive=None), DAYS)
    assert values(stored(all_services.target)[103], "input_bytes", "end_time", "hs06") == (None, None, 310)


def test_a_name_that_rucio_refuses_holds_back_no_other(all_services, db):
    db.add_task(200, ["user.tester.not a name"], primary_input="mc.a,mc.b")
    assert sync(all_services, DAYS).incomplete == 0
    documents = stored(all_services.target)
    assert documents[world.AOD] == world.RECO_OUTPUT
    assert "deleted" not in documents["user.tester.not a name"]
    assert "primary_input_deleted" not in documents[200]


def test_the_archive_is_asked_only_for_the_days_on_which_the_tasks_ran(all_services, empty_db):
    day = {"timestamp": "2022-07-01 12:00:00"}
    empty_db.add_task(301, start_time="2022-06-10 23:00:00", endtime="2022-06-12 01:00:00", **day)
    empty_db.add_task(302, start_time="2022-06-20 00:00:00", endtime="2022-06-20 09:00:00", **day)
    empty_db.add_task(
        303, timestamp="2021-07-01 12:00:00", start_time="2021-06-01 00:00:00", endtime="2021-06-02 00:00:00"
    )
    jobs = [(f"2022-06-{n:02}", 301, "finished", n) for n in (9, 13)] + [("2022-06-20", 302, "failed", 5)]
    with OpenSearch(all_services.archive) as client:
        fill_archive(client, [(2022, 301, 7)], [*jobs, *((f"2022-06-{n:02}", 9, "failed", 1) for n in (8, 14, 22))])
        try:
            # Asking a closed index fails.
            client.indices.close(index=[f"jobs_archive_2022-06-{n:02}" for n in (8, 14, 22)])
            assert "archive" not in sync(all_services, [date(2022, 7, 1)]).waiting
            assert "archive" not in sync(all_services, [date(2021, 7, 1)]).waiting
            found = [values(stored(all_services.target)[taskid], "hs06", "toths06") for taskid in (301, 302, 303)]
            assert found == [(7, 22), (None, 5), (None, None)]
            client.indices.close(index="jobs_archive_2022-06-13")
            assert sync(all_services, [date(2022, 7, 1)]).waiting["archive"] == 2
        finally:
            client.indices.delete(index="*_archive_2022*", expand_wildcards="all")


def test_an_archive_that_is_down_is_not_one_with_no_jobs(all_services):
    assert sync(replace(all_services, archive=f"http://127.0.0.1:{free_port()}"), DAYS).waiting == {"archive": 4}
    repair(all_services)
    assert stored(all_services.target)[103] == world.RECO


def test_an_archive_without_its_indices_is_not_one_with_no_jobs(all_services):
    with OpenSearch(all_services.archive) as client:
        client.indices.close(index="tasks_archive_*")
        try:
            assert sync(all_services, DAYS).waiting == {"archive": 4}
        finally:
            client.indices.open(index="tasks_archive_*")


def test_the_commands_with_a_wrong_and_then_a_right_rucio_password(all_services, rucio_server, tmp_path):
    def run(settings, *arguments):
        (tmp_path / "settings.json").write_bytes(msgspec.json.encode({"tasks": settings}))
        return cmspop("tasks", *arguments, "--config", tmp_path / "settings.json")

    wrong = rucio_server.write_client_config(tmp_path / "wrong.cfg", password="wrong-secret")
    first = run(replace(all_services, rucio_config=str(wrong)), "sync", "--date", world.DAY, "--verbose")
    assert "7 documents wait for Rucio: CannotAuthenticate" in first.stderr
    assert "wrong-secret" not in first.stderr
    assert run(all_services, "repair").stdout.endswith("7 documents written, 0 incomplete\n")

    rows = json.loads(run(all_services, "stats", "--campaign", "mc20", "--json").stdout)
    assert [values(row, "step", "tasks", "input_events", "events", "bytes", "cpu", "wasted_cpu") for row in rows] == [
        ("Simul", 1, 9500, 9000, 7_000_000_000, 40, 0),
        ("Reco", 1, 9000, 8800, 2_500_000_001, 3_000_000_570, 70),
    ]
