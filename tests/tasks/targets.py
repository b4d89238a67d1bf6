"""Reading a catalogue back without the product's help. A task is keyed by its id, and an output by its name."""

import json
from pathlib import Path

from opensearchpy import OpenSearch, helpers


def stored(target, index=None):
    if str(target).endswith(".jsonl"):
        lines = map(json.loads, Path(target).read_text().splitlines())
        placed = [(line.pop("_index"), line) for line in lines if line.pop("_format") == 1]
    else:
        with OpenSearch(target) as client:
            placed = [(hit["_index"], hit["_source"]) for hit in helpers.scan(client, index="*_tasks")]
    return {fields.get("datasetname", fields["taskid"]): fields for name, fields in placed if index in (None, name)}


def empty(target):
    if target.endswith(".jsonl"):
        Path(target).unlink(missing_ok=True)
    else:
        with OpenSearch(target) as client:
            client.indices.delete(index="*_tasks")
