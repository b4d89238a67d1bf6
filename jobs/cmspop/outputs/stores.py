"""Opening the storage that a series names. Each kind's client is imported only when it is used."""

import configparser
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
            url = _rucio_url()  # First, as importing the client reads rucio.cfg too.
            from cmspop.outputs.rucio import open_rucio
        with open_rucio(url, path, settings.rucio) as store:
            yield store
    elif storage.startswith("file:"):
        yield FolderStore(storage, LocalTree(), path)
    else:
        with needs_extra("outputs"):
            from cmspop.outputs.webdav import open_webdav
        with open_webdav(storage, settings.webdav) as tree:
            yield FolderStore(storage, tree, path)


def _rucio_url() -> str:
    from rucio.common.config import get_config
    from rucio.common.exception import RucioException

    try:
        return str(dict(get_config().items("client"))["rucio_host"])
    except (RucioException, KeyError):
        raise CmspopError("found no rucio.cfg with a `rucio_host`: name one in $RUCIO_CONFIG") from None
    except (configparser.Error, UnicodeError) as error:
        # Only the kind of error, since the parser quotes lines, and one of them is the password.
        cause = "write each % as %%" if isinstance(error, configparser.InterpolationError) else type(error).__name__
        raise CmspopError(f"cannot read the section [client] of rucio.cfg: {cause}") from None
