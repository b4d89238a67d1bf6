"""Where the documents are kept: in OpenSearch, or in a file of JSON lines."""

from contextlib import AbstractContextManager

from cmspop.clients.extras import needs_extra
from cmspop.clients.http import without_login
from cmspop.errors import CmspopError
from cmspop.settings.tasks import TasksSettings
from cmspop.storage import is_local, local_path
from cmspop.tasks.catalogue.interface import Catalogue, Mode


def open_catalogue(settings: TasksSettings, mode: Mode) -> AbstractContextManager[Catalogue]:
    target = (settings.target or "").strip()
    if not target:
        raise CmspopError("name the catalogue with --to or the setting `tasks.target`")
    if target.startswith(("http://", "https://")):
        with needs_extra("tasks"):
            from cmspop.tasks.catalogue.opensearch import open_indices

        return open_indices(target, settings, mode)
    if target.lower().endswith(".jsonl") and is_local(target):
        from cmspop.tasks.catalogue.jsonl import open_file

        return open_file(local_path(target).expanduser(), mode)
    raise CmspopError(
        f"{without_login(target)} is neither an OpenSearch address, such as https://HOST:9200, nor a local .jsonl file"
    )
