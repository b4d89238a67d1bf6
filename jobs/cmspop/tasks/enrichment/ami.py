"""The physics parameters of simulated datasets, from AMI. Its own client is not used, as it does not verify TLS."""

import json
import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from cmspop.clients.http import check_encrypted, form_poster, read_login
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks.documents import Fields, is_task
from cmspop.tasks.enrichment.service import Ask, Service
from cmspop.tasks.names import container_of, scope_of

log = logging.getLogger(__name__)

_NUMBERS = {"crossSection": "cross_section", "genFiltEff": "gen_filt_eff", "kFactor": "k_factor"}
_TEXTS = {"crossSectionRef": "cross_section_ref", "mePDF": "me_pdf", "processGroup": "process_group"}
_NO_VALUE = {"", "NULL", "@NULL"}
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
    url, access, setting = str(settings.ami), settings.ami_access, "tasks.ami_access"
    username, password = read_login(access, setting) or ("", "")
    login = ""
    if username:
        check_encrypted(url)
        # AMI ignores an Authorization header. It reads the login from the command, quoted as Java strings.
        login = f" -AMIUser={json.dumps(username)} -AMIPass={json.dumps(password)}"

    with form_poster(url, access, setting, settings.timeout_seconds, settings.connections) as post:

        @lru_cache(_CACHED_CONTAINERS)
        def look_up(container: str) -> Fields | None:
            command = f"GetPhysicsParamsForDataset --logicalDatasetName={container} -scope={scope_of(container)}"
            reply = post({"Command": command + login, "Converter": "AMIXmlToJson.xsl"})
            try:
                message = _parse(reply)["AMIMessage"]
            except (ValueError, KeyError):
                raise ConnectionError("the reply is not AMI's JSON: check the setting `tasks.ami`") from None
            # Older servers wrap the message in a list, and its rows in a `Result`.
            is_old = isinstance(message, list)
            if errors := (message[0] if is_old else message).get("error"):
                log.warning("AMI refused the question about %s: %.200r", container, _error_text(errors, password))
                return None
            return _parameters(message[0].get("Result", [{}])[0] if is_old else message)

        yield lambda containers: {name: answer for name in containers if (answer := look_up(name)) is not None}


def _parse(reply: str) -> Any:
    """AMI's converter to JSON escapes only quotes, tabs and line feeds, so a backslash in a value arrives bare."""
    return json.loads(re.sub(r'(\\["\\nt])|\\', lambda match: match[1] or r"\\", reply), strict=False)


def _error_text(errors: list[Fields], password: str) -> str:
    """An error may quote the command, whose last argument is the password, or the password alone."""
    text = re.sub(r"(?s)(AMIPass=).*", r"\1***", " ".join(str(error.get("$")) for error in errors))
    return text.replace(password, "***") if password else text


def _parameters(result: Fields) -> Fields:
    parameters: Fields = {}
    for rowset in result.get("rowset", [])[:1]:
        for row in rowset.get("row", []):
            cells = {field["@name"]: str(field.get("$") or "") for field in row["field"]}
            name, value = cells.get("paramName"), cells.get("paramValue", "")
            if name in _TEXTS and value not in _NO_VALUE:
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
