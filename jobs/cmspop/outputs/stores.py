"""Opening the storage that a series names. Each kind's client is imported only when it is used."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

from cmspop.clients.extras import needs_extra
from cmspop.errors import CmspopError
from cmspop.outputs.folders import FolderStore, LocalTree
from cmspop.outputs.model import RUCIO, Store
from cmspop.settings.outputs import OutputsSettings


@contextmanager
def open_store(settings: OutputsSettings, storage: str) -> Iterator[Store]:
    path = unquote(urlsplit(storage).path)
    if storage.startswith(RUCIO):
        if settings.rucio is None:
            raise CmspopError(f"datasets in the Rucio scope {path} need the setting `outputs.rucio`")
        with needs_extra("outputs"):
            from cmspop.clients.rucio import RucioServer

            server = RucioServer()  # First, because the next import fails obscurely on a faulty rucio.cfg.
            from cmspop.outputs.rucio import open_rucio
        with open_rucio(server, path, settings.rucio) as store:
            yield store
    elif storage.startswith("file:"):
        yield FolderStore(storage, LocalTree(), path)
    else:
        with needs_extra("outputs"):
            from cmspop.outputs.webdav import open_webdav
        with open_webdav(storage, settings.webdav) as tree:
            yield FolderStore(storage, tree, path)
