"""The CPU that a task used, from the job archive in Elasticsearch or OpenSearch."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, timedelta
from functools import partial
from typing import TYPE_CHECKING

from cmspop.clients.opensearch import search_client
from cmspop.days import today
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.documents import Fields, is_task
from cmspop.tasks.enrichment.service import Ask, Service

if TYPE_CHECKING:
    from opensearchpy import OpenSearch

_FIELD_OF_STATUS = {"finished": "toths06_finished", "failed": "toths06_failed"}
_MOST_INDEX_PATTERNS = 120  # The server takes a URL of up to 4 kB.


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


def _question(document: Fields) -> str | None:
    """The task's id, and then the first and the last day on which it ran, as far as they are known."""
    if not is_task(document):
        return None
    times = [document[name] for name in ("start_time", "end_time") if name in document and "start_time" in document]
    return " ".join([str(document["taskid"]), *(time[:10] for time in times)])


def _look_up(client: "OpenSearch", questions: list[str]) -> dict[str, Fields]:
    periods = {taskid: dates for taskid, *dates in map(str.split, questions)}
    answers: dict[str, Fields] = {}
    if dated := [taskid for taskid, dates in periods.items() if dates]:
        days = {day for dates in {tuple(periods[taskid]) for taskid in dated} for day in _days_around(dates)}
        answers |= _cpu_of(client, dated, sorted({f"{day:%Y}" for day in days}), _index_dates(days))
    # A task with no start time could have jobs in any index.
    if undated := [taskid for taskid, dates in periods.items() if not dates]:
        answers |= _cpu_of(client, undated, [""], [""])
    return {question: answers[question.split()[0]] for question in questions}


def _days_around(dates: tuple[str, ...]) -> list[date]:
    """One day more on each side, because a job is not always archived on the day that it ends."""
    start, *end = (date(*map(int, reversed(text.split("-")))) for text in dates)
    first, last = sorted([start, end[0] if end else today()])
    return [first + timedelta(offset) for offset in range(-1, (last - first).days + 2)]


def _index_dates(days: set[date]) -> list[str]:
    """The days themselves; or their months or years, if the days would not fit in a URL."""
    for length in (len("YYYY-MM-DD"), len("YYYY-MM"), len("YYYY")):
        if len(prefixes := sorted({day.isoformat()[:length] for day in days})) <= _MOST_INDEX_PATTERNS:
            return prefixes
    return [""]


def _cpu_of(client: "OpenSearch", taskids: list[str], years: list[str], days: list[str]) -> dict[str, Fields]:
    answers: dict[str, Fields] = {taskid: {} for taskid in taskids}

    # A task that ran over New Year is in two yearly indices. The later one wins.
    tasks = {"query": {"ids": {"values": taskids}}, "_source": ["cputime"], "size": 10_000}
    for hit in sorted(_search(client, "tasks_archive_", years, tasks)["hits"]["hits"], key=lambda hit: hit["_index"]):
        if (cputime := hit["_source"].get("cputime")) is not None:
            answers[hit["_id"]]["hs06"] = round(float(cputime))

    by_status = {
        status: {"filter": {"term": {"jobstatus": status}}, "aggs": {"cpu": {"sum": {"field": "hs06sec"}}}}
        for status in _FIELD_OF_STATUS
    }
    by_task = {"tasks": {"terms": {"field": "jeditaskid", "size": len(taskids)}, "aggs": by_status}}
    jobs = {"query": {"terms": {"jeditaskid": taskids}}, "aggs": by_task, "size": 0}
    sums = _search(client, "jobs_archive_", days, jobs).get("aggregations")  # None if these days have no index.
    for task in sums["tasks"]["buckets"] if sums else []:
        for status, field in _FIELD_OF_STATUS.items():
            if task[status]["doc_count"]:
                answers[str(task["key"])][field] = round(task[status]["cpu"]["value"])
    return answers


def _search(client: "OpenSearch", stem: str, dates: list[str], body: Fields) -> Fields:
    """A missing archive, a closed index or a failed shard is an error, and never a smaller sum."""
    indices = [f"{stem}{prefix}*" for prefix in dates]
    found = client.search(index=indices, body=body, expand_wildcards="open,closed", allow_partial_search_results=False)
    if not found["_shards"]["total"]:
        # These days have no index, which is no fault as long as other days have one.
        client.search(index=f"{stem}*", body={"query": {"match_none": {}}}, allow_no_indices=False)
    return dict(found)


def _apply_answer(task: Fields, answer: Fields) -> None:
    task.update(answer)
    if parts := [task[field] for field in _FIELD_OF_STATUS.values() if field in task]:
        task["toths06"] = sum(parts)


ARCHIVE = Service(
    name="archive",
    setting="archive",
    fields=("hs06", "toths06", *_FIELD_OF_STATUS.values()),
    questions_per_request=500,
    question=_question,
    subject=lambda document: document["taskid"],
    connect=_connect,
    apply_answer=_apply_answer,
)
