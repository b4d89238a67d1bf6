"""A stand-in for MetaCat, whose server is not packaged.

It gives the answers that `webserver/data_handler.py` of fermitools/metacat gives to the five calls that cmspop makes.
"""

import json
import threading
import time
import uuid
from contextlib import contextmanager
from http import HTTPStatus
from urllib.parse import parse_qs

import jwt

from tests.servers.wsgi import serving


def make_token():
    return jwt.encode({"sub": "tester", "exp": time.time() + 3600}, uuid.uuid4().hex, algorithm="HS256")


class MetaCat:
    def __init__(self, namespace):
        self.namespace, self.token = namespace, make_token()
        self.datasets, self.files = {}, {}
        self.refusing = set()  # Calls to answer with a server error.
        self._lock = threading.Lock()

    def __call__(self, environ, start_response):
        call = environ["PATH_INFO"].removeprefix("/data/")
        body = json.loads(environ["wsgi.input"].read())
        dataset = parse_qs(environ["QUERY_STRING"]).get("dataset", [None])[0]
        with self._lock:
            if call in self.refusing:
                status, answer = 500, "Internal error"
            elif call != "files" and environ.get("HTTP_X_AUTHENTICATION_TOKEN") != self.token:
                status, answer = 401 if call in ("create_dataset", "declare_files") else 403, "Authentication required"
            elif dataset and dataset not in self.datasets:
                status, answer = 400 if call == "declare_files" else 404, "Dataset not found"
            else:
                status, answer = getattr(self, f"_{call}")(body, self.datasets.get(dataset))
        kind, text = ("application/json", json.dumps(answer, default=list)) if status == 200 else ("text/plain", answer)
        start_response(f"{status} {HTTPStatus(status).phrase}", [("Content-Type", kind)])
        return [text.encode()]

    def _create_dataset(self, body, _):
        if body["namespace"] != self.namespace:
            return 404, "Namespace not found"
        if (did := _did(body)) in self.datasets:
            return 409, "Already exists"
        if any("." not in key for key in body["metadata"]):
            return 400, "Metadata parameter without a category"
        self.datasets[did] = {"metadata": body["metadata"], "frozen": body["frozen"], "files": set()}
        return 200, self.datasets[did]

    def _update_dataset(self, body, dataset):
        if any("." not in key for key in body.get("metadata", {})):
            return 400, "Metadata parameter without a category"
        kept = dataset["metadata"] if body.get("mode", "update") == "update" else {}
        dataset.update(metadata=kept | body.get("metadata", {}), frozen=body.get("frozen", dataset["frozen"]))
        return 200, dataset

    def _declare_files(self, body, dataset):
        if not body:
            return 400, "Empty file list"
        if known := [_did(file) for file in body if _did(file) in self.files]:
            return 409, "\n  ".join(["The following files already exist:", *known])
        self.files |= {_did(file): file | {"fid": uuid.uuid4().hex} for file in body}
        dataset["files"] |= {file["name"] for file in body}
        return 200, [self.files[_did(file)] for file in body]

    def _files(self, body, _):
        return 200, [self.files[_did(file)] for file in body if _did(file) in self.files]

    def _add_files(self, body, dataset):
        if dataset["frozen"]:
            return 403, "Dataset is frozen"
        wanted = {file["fid"] for file in body["file_list"]}
        added = {file["name"] for file in self.files.values() if file["fid"] in wanted} - dataset["files"]
        dataset["files"] |= added
        return 200, {"files_added": len(added)}


def _did(item):
    return f"{item['namespace']}:{item['name']}"


@contextmanager
def metacat(namespace):
    server = MetaCat(namespace)
    with serving(server) as server.url:
        yield server
