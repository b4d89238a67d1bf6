"""Sizes, event counts and deletions, from Rucio."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cmspop.clients.extras import needs_extra
from cmspop.errors import CmspopError
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.documents import Fields, is_task, known
from cmspop.tasks.enrichment.service import Ask, Service
from cmspop.tasks.names import bare_name, scope_of

log = logging.getLogger(__name__)

UNKNOWN_SIZE = -1
_OUTPUT_FIELDS = {"bytes": "bytes", "events": "events", "deleted": "deleted"}
_INPUT_FIELDS = {"bytes": "input_bytes", "events": "primary_input_events", "deleted": "primary_input_deleted"}


def _identifier(document: Fields) -> str | None:
    name = document.get("primary_input" if is_task(document) else "datasetname", "")
    is_one_dataset = bare_name(name) and not re.search(r"[,*]", name)  # An input may be a list or a pattern.
    return f"{scope_of(name)}:{bare_name(name)}" if is_one_dataset else None


def _apply_answer(document: Fields, answer: Fields) -> None:
    names = _INPUT_FIELDS if is_task(document) else _OUTPUT_FIELDS
    document.update({names[key]: value for key, value in answer.items()})
    if answer:
        document.setdefault(names["bytes"], UNKNOWN_SIZE)  # A deleted dataset keeps the size that it had.


@contextmanager
def _connect(settings: TasksSettings) -> Iterator[Ask]:
    config = Path(settings.rucio_config or "").expanduser()
    if not config.is_file():
        raise CmspopError(f"{config}, named by the setting `tasks.rucio_config`, does not exist")
    with needs_extra("tasks"):
        from cmspop.clients.rucio import RucioServer
    server, this_thread = RucioServer(config), threading.local()

    def ask(identifiers: list[str]) -> dict[str, Fields]:
        if not hasattr(this_thread, "client"):
            this_thread.client = server.log_in(settings.timeout_seconds)
        return _look_up(this_thread.client, identifiers)

    yield ask


def _look_up(client: Any, identifiers: list[str]) -> dict[str, Fields]:
    from rucio.common.exception import RucioException

    dids = [dict(zip(("scope", "name"), identifier.rsplit(":", 1), strict=True)) for identifier in identifiers]
    try:
        found = {f"{did['scope']}:{did['name']}": did for did in client.get_metadata_bulk(dids)}
    except RucioException as error:
        if "Problem validating" not in str(error):
            raise
        # One malformed name fails the whole request. Only the server knows its rules for names, so bisect.
        if middle := len(identifiers) // 2:
            return _look_up(client, identifiers[:middle]) | _look_up(client, identifiers[middle:])
        log.warning("Rucio does not take %r for a dataset name, so it has no size", identifiers[0])
        return {identifiers[0]: {}}
    return {name: _describe(client, found[name]) if name in found else {"deleted": True} for name in identifiers}


def _describe(client: Any, did: Fields) -> Fields:
    size = did["bytes"]
    if size is None or did["is_open"]:  # Rucio stores the totals on closing. Until then it adds up on request.
        size = client.get_did(did["scope"], did["name"], dynamic_depth="FILE")["bytes"] or 0
    return known({"bytes": int(size), "events": did["events"], "deleted": False})


RUCIO = Service(
    name="Rucio",
    setting="rucio_config",
    fields=(*_OUTPUT_FIELDS.values(), *_INPUT_FIELDS.values()),
    questions_per_request=500,
    question=_identifier,
    connect=_connect,
    apply_answer=_apply_answer,
)
