"""The CPU that a task used, from the job archive in Elasticsearch or OpenSearch."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from cmspop.clients.opensearch import search_client
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.documents import Fields, is_task
from cmspop.tasks.enrichment.service import Ask, Service

if TYPE_CHECKING:
    from opensearchpy import OpenSearch

_FIELD_OF_STATUS = {"finished": "toths06_finished", "failed": "toths06_failed"}


@contextmanager
def _connect(settings: TasksSettings) -> Iterator[Ask]:
    client = search_client(
        str(settings.archive),
        settings.archive_access,
        "tasks.archive_access",
        settings.timeout_seconds,
        settings.connections,
    )
    with closing(client):
        yield partial(_look_up, client)


def _look_up(client: "OpenSearch", taskids: list[str]) -> dict[str, Fields]:
    answers: dict[str, Fields] = {taskid: {} for taskid in taskids}

    # A task that ran over New Year is in two yearly indices. The later one wins.
    tasks = {"query": {"ids": {"values": taskids}}, "_source": ["cputime"], "size": 10_000}
    for hit in sorted(_search(client, "tasks_archive_*", tasks)["hits"]["hits"], key=lambda hit: hit["_index"]):
        if (cputime := hit["_source"].get("cputime")) is not None:
            answers[hit["_id"]]["hs06"] = round(float(cputime))

    by_status = {
        status: {"filter": {"term": {"jobstatus": status}}, "aggs": {"cpu": {"sum": {"field": "hs06sec"}}}}
        for status in _FIELD_OF_STATUS
    }
    by_task = {"tasks": {"terms": {"field": "jeditaskid", "size": len(taskids)}, "aggs": by_status}}
    jobs = {"query": {"terms": {"jeditaskid": taskids}}, "aggs": by_task, "size": 0}
    for task in _search(client, "jobs_archive_*", jobs)["aggregations"]["tasks"]["buckets"]:
        for status, field in _FIELD_OF_STATUS.items():
            if task[status]["doc_count"]:
                answers[str(task["key"])][field] = round(task[status]["cpu"]["value"])
    return answers


def _search(client: "OpenSearch", indices: str, body: Fields) -> Fields:
    """A missing archive or a failed shard is an error, and never a smaller sum."""
    return dict(client.search(index=indices, body=body, allow_no_indices=False, allow_partial_search_results=False))


def _apply_answer(task: Fields, answer: Fields) -> None:
    task.update(answer)
    if parts := [task[field] for field in _FIELD_OF_STATUS.values() if field in task]:
        task["toths06"] = sum(parts)


ARCHIVE = Service(
    name="archive",
    setting="archive",
    fields=("hs06", "toths06", *_FIELD_OF_STATUS.values()),
    questions_per_request=500,
    question=lambda document: str(document["taskid"]) if is_task(document) else None,
    connect=_connect,
    apply_answer=_apply_answer,
)
