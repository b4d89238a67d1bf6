"""The clients that only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from cmspop.errors import CmspopError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Put around the imports that the extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise CmspopError(f'the module {error.name} is not installed: run pip install ".[{extra}]"') from None
