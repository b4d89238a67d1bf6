"""The catalogue in OpenSearch. A task is the parent of its outputs, and all are routed by its id."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import msgspec
from opensearchpy import OpenSearch, OpenSearchException, RequestError, helpers

from cmspop.clients.http import without_login
from cmspop.clients.opensearch import search_client
from cmspop.clients.retries import with_retries
from cmspop.errors import CmspopError
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.catalogue.interface import (
    CAMPAIGN_FIELDS,
    SEARCHED_IN_PART,
    SEARCHED_WHOLE,
    Mode,
    Revise,
    Share,
    Written,
)
from cmspop.tasks.catalogue.mapping import INDEX_DEFINITION, PIECE_LENGTH, PROPERTIES
from cmspop.tasks.documents import INDICES, OUTPUT, TASK, UPDATE_REQUIRED, WAITING_FOR, Document, Fields, check_format

_CONFLICT = 409
_ALL_INDICES = ",".join(INDICES)


class _UnwrittenError(CmspopError):
    """Some documents of a batch must be written again."""


@contextmanager
def open_indices(url: str, settings: TasksSettings, mode: Mode) -> Iterator["Indices"]:
    shown = without_login(url)
    client = search_client(
        url, settings.target_access, "tasks.target_access", settings.timeout_seconds, settings.connections
    )
    with closing(client):
        try:
            _prepare(client, shown, mode)
            indices = Indices(client)
            yield indices
            if mode != "read":
                client.indices.refresh(index=_ALL_INDICES)
        except OpenSearchException as error:
            raise CmspopError(f"the catalogue at {shown} failed: {error}") from None
    if indices.rejected:
        raise CmspopError(f"{shown} rejected {indices.rejected:,} of the documents, first {indices.first_rejection}")


def _prepare(client: OpenSearch, shown: str, mode: Mode) -> None:
    for index in INDICES:
        if not client.indices.exists(index=index):
            if mode != "create":
                raise CmspopError(f"{shown} has no index {index}: run `cmspop tasks sync` first")
            try:
                client.indices.create(index=index, body=INDEX_DEFINITION)
            except RequestError as error:
                if error.error != "resource_already_exists_exception":
                    raise
        for definition in client.indices.get_mapping(index=index).values():
            check_format(definition["mappings"].get("_meta", {}).get("cmspop_format"), f"the index {index} at {shown}")


class Indices:
    def __init__(self, client: OpenSearch) -> None:
        self._client = client
        # Raised when the run ends, so that one bad document holds back no other.
        self.rejected, self.first_rejection = 0, ""

    def update(self, documents: list[Document], revise: Revise) -> list[Written]:
        written: list[Written] = []

        def write_the_rest() -> None:
            nonlocal documents
            if documents := self._write(documents, revise, written):
                raise _UnwrittenError(
                    f"cannot write {documents[0].id}: its shard is unavailable, or another run keeps changing it"
                )

        with_retries(write_the_rest, lambda error: isinstance(error, _UnwrittenError))
        return written

    def _write(self, documents: list[Document], revise: Revise, written: list[Written]) -> list[Document]:
        """Returns the documents to try again: those that could not be read, or that another run changed meanwhile."""
        addresses = [{"_index": each.index_name, "_id": each.id, "routing": str(each.taskid)} for each in documents]
        lines: list[Fields] = []
        sent, again = [], []
        for document, address, stored in zip(
            documents, addresses, self._client.mget(body={"docs": addresses})["docs"], strict=True
        ):
            if "error" in stored:  # Treating it as absent would overwrite the values that it holds.
                again.append(document)
                continue
            fields = revise(document.fields, stored.get("_source"))
            if fields == stored.get("_source"):
                written.append(Written(fields, changed=False))
                continue
            if stored["found"]:
                action = {
                    "index": address | {"if_seq_no": stored["_seq_no"], "if_primary_term": stored["_primary_term"]}
                }
            else:
                action = {"create": address}
            lines += action, fields
            sent.append((document, fields))

        items = self._client.bulk(body=msgspec.json.Encoder().encode_lines(lines))["items"] if sent else []
        for (document, fields), item in zip(sent, items, strict=True):
            (outcome,) = item.values()
            if outcome["status"] == _CONFLICT:
                again.append(document)
            elif "error" in outcome:
                self.rejected += 1
                self.first_rejection = self.first_rejection or f"{document.id}: {outcome['error']['reason']}"
            else:
                written.append(Written(fields, changed=True))
        return again

    def due(self, services: Sequence[str], share: Share | None) -> Iterator[Document]:
        conditions: list[Fields] = [{"terms": {WAITING_FOR: services}}]
        if share:
            script = {"source": "doc['taskid'].value % params.parts == params.remainder", "params": share._asdict()}
            conditions.append({"script": {"script": script}})
        # Small pages, as the services are asked about each before the next is fetched.
        return (Document(hit["_index"], hit["_source"]) for hit in self._scan(_any(conditions), size=1000))

    def count_incomplete(self) -> int:
        self._client.indices.refresh(index=_ALL_INDICES)
        return int(self._client.count(index=_ALL_INDICES, body={"query": {"term": {UPDATE_REQUIRED: True}}})["count"])

    def tasks_with(self, field: str, values: Sequence[int]) -> Iterator[Fields]:
        return (hit["_source"] for hit in self._scan(_of_kind(TASK, {"terms": {field: values}})))

    def campaign(self, name: str, fields: Sequence[str]) -> Iterator[Fields]:
        tasks = _any([_equals(field, name) for field in CAMPAIGN_FIELDS])
        with_outputs = _any([tasks, {"has_parent": {"parent_type": TASK, "query": tasks}}])
        return (hit["_source"] for hit in self._scan(with_outputs, _source=list(fields)))

    def outputs_of(self, taskids: Sequence[int]) -> Iterator[Fields]:
        return (hit["_source"] for hit in self._scan(_of_kind(OUTPUT, {"terms": {"taskid": taskids}})))

    def search(self, words: Sequence[str], limit: int) -> tuple[list[Fields], int]:
        query = _of_kind(TASK, *map(_has_word, words))
        body = {"query": query, "sort": {"taskid": "desc"}, "size": limit, "track_total_hits": True}
        hits = self._client.search(index=_ALL_INDICES, body=body, allow_partial_search_results=False)["hits"]
        return [hit["_source"] for hit in hits["hits"]], hits["total"]["value"]

    def _scan(self, query: Fields, size: int = 5000, **options: Any) -> Iterator[Fields]:
        yield from helpers.scan(self._client, {"query": query, **options}, index=_ALL_INDICES, size=size, scroll="30m")


def _any(conditions: list[Fields]) -> Fields:
    return {"bool": {"should": conditions, "minimum_should_match": 1}}


def _of_kind(kind: str, *conditions: Fields) -> Fields:
    return {"bool": {"filter": [{"term": {"relation": kind}}, *conditions]}}


def _equals(field: str, word: str) -> Fields:
    keyword = field if PROPERTIES[field]["type"] == "keyword" else f"{field}.keyword"
    return {"term": {keyword: {"value": word, "case_insensitive": True}}}


def _contains(field: str, word: str) -> Fields:
    if len(word) >= PIECE_LENGTH:
        return {"match_phrase": {f"{field}.pieces": word}}
    literal = re.sub(r"([*?\\])", r"\\\1", word.lower())
    return {"wildcard": {f"{field}.pieces": f"*{literal}*"}}


def _has_word(word: str) -> Fields:
    in_output = {"has_child": {"type": OUTPUT, "query": _contains("datasetname", word)}}
    in_part = [_contains(field, word) for field in SEARCHED_IN_PART]
    return _any([*in_part, in_output, *(_equals(field, word) for field in SEARCHED_WHOLE)])
