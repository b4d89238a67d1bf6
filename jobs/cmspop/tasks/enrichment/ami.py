"""The physics parameters of simulated datasets, from AMI. Its own client is not used, as it does not verify TLS."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from http import HTTPStatus

from cmspop.clients.logins import login, tls_context
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.connections import require_extra
from cmspop.tasks.documents import Fields, is_task
from cmspop.tasks.enrichment.service import Ask, Service
from cmspop.tasks.names import container_of, scope_of

log = logging.getLogger(__name__)

_NUMBERS = {"crossSection": "cross_section", "genFiltEff": "gen_filt_eff", "kFactor": "k_factor"}
_TEXTS = {"crossSectionRef": "cross_section_ref", "mePDF": "me_pdf", "processGroup": "process_group"}
_FORMATS = {"AOD", "EVNT", "HITS"}
# Simulation from mc15 on. The name goes into a command, so one with a space or a quote is not sent.
_SIMULATED = re.compile(r"mc(1[5-9]|[2-9]\d)[\w.-]*", re.ASCII)
_CACHED_CONTAINERS = 10_000


def _container(document: Fields) -> str | None:
    if is_task(document) or (document["data_format"] and _FORMATS.isdisjoint(document["data_format"])):
        return None
    container = container_of(document["datasetname"])
    return container if _SIMULATED.fullmatch(container) else None


@contextmanager
def _connect(settings: TasksSettings) -> Iterator[Ask]:
    require_extra("urllib3")
    import urllib3  # AMI takes one dataset a request, and httpx spends more CPU on each.

    access, setting = settings.ami_access, "tasks.ami_access"
    credentials = login(access, setting)
    headers = urllib3.make_headers(basic_auth=":".join(credentials) if credentials else None)
    with urllib3.PoolManager(
        ssl_context=tls_context(access, setting),
        timeout=settings.timeout_seconds,
        maxsize=settings.connections,
        retries=False,
    ) as client:

        @lru_cache(_CACHED_CONTAINERS)
        def look_up(container: str) -> Fields | None:
            command = f"GetPhysicsParamsForDataset --logicalDatasetName={container} -scope={scope_of(container)}"
            form = {"Command": command, "Converter": "AMIXmlToJson.xsl"}
            reply = client.request(
                "POST", str(settings.ami), fields=form, headers=dict(headers), encode_multipart=False
            )
            if reply.status != HTTPStatus.OK:
                raise ConnectionError(f"HTTP {reply.status} {reply.reason}")
            if session := reply.headers.getlist("Set-Cookie"):  # Without it, AMI would open a session for each request.
                headers["Cookie"] = "; ".join(cookie.partition(";")[0] for cookie in session)
            message = reply.json()["AMIMessage"][0]
            if message.get("error"):
                log.warning("AMI refused the question about %s: %.200r", container, message["error"])
                return None
            return _parameters(message["Result"][0])

        yield lambda containers: {name: answer for name in containers if (answer := look_up(name)) is not None}


def _parameters(result: Fields) -> Fields:
    parameters: Fields = {}
    for rowset in result.get("rowset", [])[:1]:
        for row in rowset.get("row", []):
            cells = {field["@name"]: str(field.get("$") or "") for field in row["field"]}
            name, value = cells.get("paramName"), cells.get("paramValue", "")
            if name in _TEXTS and value not in ("", "NULL"):
                parameters[_TEXTS[name]] = value
            elif name in _NUMBERS:
                with suppress(ValueError):
                    if math.isfinite(number := float(value)):
                        parameters[_NUMBERS[name]] = number
    return parameters


AMI = Service(
    name="AMI",
    setting="ami",
    fields=(*_NUMBERS.values(), *_TEXTS.values()),
    questions_per_request=1,
    question=_container,
    connect=_connect,
)
