"""The shipped template, and the queries of docs/opensearch.md, on a real OpenSearch."""

import json
import re
from datetime import date
from pathlib import Path

import httpx
import pytest

from tests.monit.days import write_rows
from tests.servers.opensearch import opensearch_server
from tests.support.commands import invoke

pytestmark = pytest.mark.services
PROJECT = Path(__file__).parents[2]
BY_DAY, RANKING = map(json.loads, re.findall(r"```json(.*?)```", (PROJECT / "docs/opensearch.md").read_text(), re.S))
A, B, GONE = "/A-a/B/C", "/B/B/C", "/Gone/B/C"
SITES = ("T1_US_FNAL", "T2_CH_CERN", "T2_DE_DESY")


def at_three_sites(dataset, accesses):
    return [("eos", site, dataset, accesses) for site in SITES]


def sent_documents(root):
    def send(day, rows, eos_accesses):
        write_rows(folder := root / f"{day:%m%d}", day, rows, eos_accesses)
        invoke("monit", "--root", root, "--hdir", folder, "--amq", f"file://{root}/sent.jsonl", "--resend")

    send(date(2017, 2, 1), [("aaa", SITES[0], A, 7), *at_three_sites(A, 10), *at_three_sites(B, 1)], {A: 10, B: 1})
    send(
        date(2017, 2, 2), [("aaa", SITES[0], A, 5), *at_three_sites(B, 3), *at_three_sites(GONE, 99)], {B: 3, GONE: 99}
    )
    send(date(2017, 2, 2), at_three_sites(B, 100_000_001), {B: 100_000_001})
    send(date(2017, 3, 1), at_three_sites(A, 50), {A: 50})
    documents = [json.loads(line) for line in (root / "sent.jsonl").read_text().splitlines()]
    return documents[:2] + documents  # A batch may arrive twice.


def test_sums_are_right_whether_a_revision_overwrites_or_is_kept_beside_the_last(tmp_path):
    documents = sent_documents(tmp_path)
    with opensearch_server() as url, httpx.Client(base_url=url, timeout=120, trust_env=False) as server:
        template = json.loads((PROJECT / "deploy/opensearch-template.json").read_text())
        server.put("/_index_template/cms_popularity", json=template).raise_for_status()

        def store(index, data, metadata):
            path = f"/monit_prod_popagg_{index}/_doc/{metadata['_id']}?refresh=true"
            server.put(path, json={"data": data, "metadata": metadata}).raise_for_status()

        def search(indices, query):
            answer = server.post(f"/monit_prod_popagg_{indices}/_search", json=query).raise_for_status().json()
            return next(iter(answer["aggregations"].values()))["buckets"]

        for document in documents:
            data = {name: value for name, value in document.items() if name not in ("metadata", "timestamp")}
            store("overwritten", data, document["metadata"])
            store(f"kept_{document['revision']}", data, document["metadata"])

        for indices in ("overwritten", "kept_*"):
            days = {day["key_as_string"][:10]: day["newest"]["buckets"][0] for day in search(indices, BY_DAY)}
            assert {day: (newest["key"], newest["without_share"]["doc_count"]) for day, newest in days.items()} == {
                "2017-02-01": (1, 0),
                "2017-02-02": (2, 0),
            }
            assert [sums(newest["streams"]["buckets"]) for newest in days.values()] == [
                [("eos", 11), ("aaa", 7)],
                [("eos", 100_000_001)],
            ]
            assert sums(search(indices, RANKING)) == [(B, 100_000_002), (A, 10)]

        store("old", {"stream": "aaa", "nacc": 3}, {"_id": "by-cmsspark", "timestamp": 1486166400000})
        assert search("old", BY_DAY)[0]["newest"]["buckets"][0]["without_share"]["doc_count"] == 1


def sums(buckets):
    return [(bucket["key"], round(bucket["accesses"]["value"], 4)) for bucket in buckets]
