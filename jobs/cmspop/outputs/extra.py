"""The clients that only `cmspop[outputs]` installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from cmspop.errors import CmspopError


@contextmanager
def needs_extra(purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise CmspopError(f'{purpose} needs the module {error.name}: pip install ".[outputs]"') from None
