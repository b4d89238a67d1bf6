"""What is particular to each kind of catalogue."""

import os
import ssl
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pytest
import trustme
from opensearchpy import OpenSearch

from cmspop.errors import CmspopError
from cmspop.settings.access import Access
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.catalogue import open_catalogue
from cmspop.tasks.documents import Document
from cmspop.tasks.updating import sync
from tests.tasks import world
from tests.tasks.ami_stand_in import ami_stand_in
from tests.tasks.targets import stored

DAY, EARLIER, LATER = date(2024, 3, 5), date(2024, 2, 20), date(2024, 3, 6)


def sync_to(target, db, *days):
    return sync(TasksSettings(source=db.url, target=str(target)), days or [DAY])


@pytest.fixture
def client(index_target):
    with OpenSearch(index_target) as client:
        yield client


def test_days_synced_at_once_all_arrive(db, target):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda day: sync_to(target, db, day), [DAY, EARLIER, LATER, DAY]))
    assert {key for key in stored(target) if isinstance(key, int)} == {101, 102, 103, 104, 105, 106}


def test_two_tasks_may_write_to_one_dataset(db, target):
    db.insert("jedi_datasets", *({"jeditaskid": n, "type": "output", "datasetname": "shared"} for n in (102, 103, 103)))
    assert sync_to(target, db).outputs == 6
    assert sync_to(target, db).changed == 0


def test_the_file_is_the_same_in_any_order_and_a_rerun_does_not_touch_it(db, tmp_path):
    one, other = tmp_path / "one.jsonl", tmp_path / "new folder/other.jsonl"
    sync_to(one, db, DAY, EARLIER)
    for day in (EARLIER, DAY):
        sync_to(other, db, day)
    before = one.stat()
    sync_to(one, db)
    assert one.read_bytes() == other.read_bytes()
    assert (one.stat().st_ino, one.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_file_saved_on_windows_is_read_the_same(db, file_target):
    sync_to(path := Path(file_target), db)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert sync_to(path, db).changed == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"taskid": 1, "_for', "line 9 of .* is not a document"),
        ("[]", "line 9 of .* is not a document"),
        ('{"taskid": 1}', "line 9 of .* was not written by"),
        ('{"_format": 2}', "has format 2.*upgrade"),
    ],
)
def test_a_damaged_foreign_or_newer_file_is_refused_and_kept(db, file_target, line, message):
    sync_to(path := Path(file_target), db)
    path.write_text(content := path.read_text() + line)
    with pytest.raises(CmspopError, match=message):
        sync_to(path, db, EARLIER)
    assert path.read_text() == content


def test_a_failed_write_leaves_the_earlier_file(db, file_target, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    sync_to(file_target, db)
    before = stored(file_target)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        sync_to(file_target, db, EARLIER)
    assert stored(file_target) == before


@pytest.mark.parametrize(
    ("host", "trusted", "message"),
    [("127.0.0.1", True, "501"), ("127.0.0.1", False, "VERIFY_FAILED"), ("search.example.org", True, "mismatch")],
)
def test_the_target_s_certificate_is_verified(db, tmp_path, host, trusted, message):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(host).configure_cert(tls)
    authority.cert_pem.write_to_path(ca_file := str(tmp_path / "ca.pem"))
    access = Access(ca=ca_file if trusted else None)
    # This server is no OpenSearch, so its "501 Not Implemented" shows that the connection was made.
    with ami_stand_in({}, tls) as server, pytest.raises(CmspopError, match=f"failed: .*{message}"):
        sync(TasksSettings(source=db.url, target=server.url, target_access=access), [DAY])


@pytest.mark.services
def test_types_analysers_and_the_join(db, index_target, client):
    def count(query):
        return client.count(index="production_tasks", body={"query": query})["count"]

    sync_to(index_target, db)
    mapped = client.indices.get_mapping(index="analysis_tasks")["analysis_tasks"]["mappings"]["properties"]
    assert set(mapped) == {*world.RECO, *world.RECO_OUTPUT, "_waiting_for"}
    examples = {"core_count": "short", "taskid": "integer", "bytes": "long", "k_factor": "double", "me_pdf": "keyword"}
    assert {name: mapped[name]["type"] for name in examples} == examples
    assert count({"has_child": {"type": "output_dataset", "query": {"term": {"data_format": "DAOD"}}}}) == 1
    assert count({"has_parent": {"parent_type": "task", "query": {"term": {"taskid.keyword": "103"}}}}) == 2
    assert count({"match": {"taskname": "HDAMP258p75"}}) == 2
    assert count({"term": {"taskname.fields": "e6337_s3681"}}) == 1
    assert count({"term": {"primary_input": "13tevmc20"}}) == 0
    assert count({"range": {"start_time": {"gte": "2023-12-30", "lt": "2023-12-31"}}}) == 1


@pytest.mark.services
def test_a_rerun_writes_nothing_to_the_index(db, index_target, client):
    sync_to(index_target, db)
    sync_to(index_target, db)
    assert client.indices.stats(index="*_tasks")["_all"]["primaries"]["indexing"]["index_total"] == 8


@pytest.mark.services
def test_a_rejected_document_fails_the_run_after_the_others_are_written(db, index_target):
    db.add_task(1, nfilestobeused=2**31)
    db.add_task(2)
    db.insert("t_task", {"taskid": 2, "jedi_task_parameters": '{"nFilesPerJob": 99999}'})
    with pytest.raises(CmspopError, match=r"rejected 1 of the documents, first 1: .*n_files_to_be_used"):
        sync_to(index_target, db)
    assert len(stored(index_target)) == 9
    assert stored(index_target)[2]["n_files_per_job"] == 99999


@pytest.mark.services
def test_a_write_by_another_run_in_between_is_not_lost(db, index_target, client):
    def revise(_, current):
        if current["status"] == "done":
            client.update(index="production_tasks", id="103", routing="103", body={"doc": {"status": "obsolete"}})
        return current | {"hs06": 1}

    sync_to(index_target, db)
    with open_catalogue(TasksSettings(target=index_target), "update") as catalogue:
        catalogue.update([Document("production_tasks", world.RECO)], revise)
    assert stored(index_target)[103].items() >= {"status": "obsolete", "hs06": 1}.items()


@pytest.mark.services
@pytest.mark.parametrize(("meta", "message"), [({}, "was not written by"), ({"cmspop_format": 2}, "has format 2")])
def test_a_foreign_or_newer_index_is_refused(db, index_target, client, meta, message):
    client.indices.create(index="production_tasks", body={"mappings": {"_meta": meta}})
    with pytest.raises(CmspopError, match=message):
        sync_to(index_target, db)
    assert stored(index_target) == {}
