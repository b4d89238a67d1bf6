"""Reaching a Rucio server with Rucio's own client. Importing this needs the extra `outputs` or `tasks`."""

import configparser
import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any

import requests
from rucio.common import config, exception

from cmspop.clients.http import check_encrypted
from cmspop.errors import CmspopError

_config_of_new_client: ContextVar[configparser.ConfigParser] = ContextVar("rucio_config")
_default_config = config.get_config


@wraps(_default_config, assigned=["cache_clear"])
def _current_config() -> Any:
    return _config_of_new_client.get(None) or _default_config()


# Rucio's client cannot be given a file: its constructor asks this function, which knows one file for the whole process.
# The replacement answers differently only in a thread that is inside `RucioServer.log_in`.
config.get_config = _current_config


class RucioServer:
    def __init__(self, config_file: Path | None = None) -> None:
        """With no file, Rucio looks for its rucio.cfg as it always does."""
        name = config_file or "rucio.cfg"
        try:
            self._config = _read(config_file) if config_file else _default_config()
            section = dict(self._config.items("client"))
            self.url: str = section["rucio_host"]
        except exception.RucioException:
            raise CmspopError("found no rucio.cfg: name one in $RUCIO_CONFIG") from None
        except (configparser.NoSectionError, KeyError):
            raise CmspopError(f"{name} has no `rucio_host` in a section [client]") from None
        except (configparser.Error, UnicodeError) as error:
            # The parser's own message quotes lines, and one of them holds the password.
            cause = "write each % as %%" if isinstance(error, configparser.InterpolationError) else type(error).__name__
            raise CmspopError(f"cannot read the section [client] of {name}: {cause}") from None
        addresses = [self.url, section.get("auth_host") or self.url]
        for address in addresses:
            check_encrypted(address)
        self._server_key = hashlib.sha256(" ".join(addresses).encode()).hexdigest()[:16]

    def log_in(self, timeout_seconds: float) -> Any:
        """A new `rucio.client.Client`, for use in one thread."""
        silent = logging.Logger("rucio")  # The client logs each request's headers, which hold the password.
        silent.disabled = True
        previous = _config_of_new_client.set(self._config)
        try:
            from rucio.client import Client  # Importing it reads the configuration too.

            # Rucio caches a token under the account's name alone, and would send it to any server with that account.
            own_cache = {"TOKEN_PATH_PREFIX": f"{Client.TOKEN_PATH_PREFIX}{self._server_key}_"}
            return type("Client", (Client,), own_cache)(
                ca_cert=self._authorities(), timeout=timeout_seconds, logger=silent
            )
        finally:
            _config_of_new_client.reset(previous)

    def _authorities(self) -> str | bool:
        """The same places as Rucio's client uses, but an empty value does not turn verification off."""
        path = os.environ.get("X509_CERT_DIR") or self._config.get("client", "ca_cert", fallback="")
        return str(Path(os.path.expandvars(path)).expanduser()) if path else True

    @contextmanager
    def naming_failures(self) -> Iterator[None]:
        try:
            yield
        except exception.CannotAuthenticate as error:
            reason = " ".join(map(str, error.args))
            raise CmspopError(f"Rucio at {self.url} refused the login in rucio.cfg: {reason}") from None
        except (exception.ServerConnectionException, requests.RequestException):
            raise CmspopError(f"cannot reach Rucio at {self.url}") from None
        except exception.RucioException as error:
            raise CmspopError(f"Rucio at {self.url}: {one_line(error)}") from None


def one_line(error: Exception) -> str:
    """Rucio's message, without the whole schema that it appends to a complaint about a name."""
    return " ".join(str(error).partition("Failed validating")[0].split())


def _read(path: Path) -> configparser.ConfigParser:
    parser = configparser.ConfigParser()
    parser.read_string(path.read_text())
    return parser
