"""A local folder of daily outputs in a form that is quick to look things up in. It is safe to delete."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from xxhash import xxh3_128_hexdigest

from cmspop.errors import CmspopError
from cmspop.phedex.yearly import local_folder
from cmspop.settings import Settings
from cmspop.settings.local_disk import on_local_disk
from cmspop.storage import LOCAL, Entry

T = TypeVar("T")
FORMAT_VERSION = 1


class Cache:
    """An entry is named after the listing that it was made from, so a day that has changed is never served."""

    def __init__(self, settings: Settings) -> None:
        chosen = settings.reports.cache_dir
        home = (
            on_local_disk(chosen, "the setting `reports.cache_dir`") if chosen else local_folder(settings) / ".reports"
        )
        self.folder = home / f"v{FORMAT_VERSION}"

    def get(self, slot: str, listing: list[Entry], make: Callable[[], bytes], load: Callable[[Path], T]) -> T:
        """A slot holds one entry. `load` raises `ValueError` on a damaged one, which is made again."""
        path = self.folder / slot / xxh3_128_hexdigest(repr(listing).encode())
        with suppress(FileNotFoundError, NotADirectoryError, ValueError):
            return load(path)
        content = make()
        try:
            for outdated in set(path.parent.glob("[!.]*")) - {path}:
                outdated.unlink(missing_ok=True)
            LOCAL.write_bytes(str(path), content)
        except OSError as error:
            raise CmspopError(
                f"cannot write in {self.folder}: {error.strerror}. Name another folder in `reports.cache_dir`"
            ) from None
        return load(path)
