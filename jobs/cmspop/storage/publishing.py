"""Replacing an output folder so that no failure, kill or second run leaves it partial or mixed.

The new folder is written beside its place, under a hidden name. Two renames swap it in: the old folder steps
aside, and the new one takes its name. A run killed between the two leaves the old folder for `recover`.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from cmspop.errors import CmspopError
from cmspop.storage.files import Storage
from cmspop.storage.locks import is_abandoned, owner_stamp

SUCCESS = "_SUCCESS"
ABANDONED_AFTER_SECONDS = 2 * 24 * 3600
_CLAIM = "_claim"


def hidden_sibling(folder: str, suffix: str) -> str:
    """A hidden name next to `folder`, which Hadoop and Spark readers pass over."""
    parent, _, name = folder.rpartition("/")
    return f"{parent}/.{name}.{suffix}"


@contextmanager
def publish(storage: Storage, folder: str, check: Callable[[], None] = lambda: None) -> Iterator[str]:
    """Yield a folder to write in, and make it `folder` when the block succeeds.

    `check` runs just before the swap, and may refuse to replace what is there by then.
    """
    recover(storage, folder)
    draft = _own_name(folder, "new")
    with storage.removing_on_failure(draft):
        storage.write_bytes(f"{draft}/{_CLAIM}", b"")
        yield draft
        try:
            storage.rename(f"{draft}/{_CLAIM}", f"{draft}/{SUCCESS}")
        except FileNotFoundError:
            raise CmspopError(f"{draft} was removed while it was being written; {folder} is unchanged") from None
        check()
        _swap(storage, draft, folder)


def recover(storage: Storage, folder: str) -> None:
    """Put back an output that a killed run had moved aside, and remove what dead runs were writing."""
    if set_aside := _leftovers(storage, folder, "old"):
        with suppress(FileExistsError, FileNotFoundError):
            storage.rename(set_aside[-1], folder)
    for draft in _leftovers(storage, folder, "new"):
        if is_abandoned(draft, ABANDONED_AFTER_SECONDS):
            storage.remove(f"{draft}/{_CLAIM}")  # First, so that a writer wrongly taken for dead cannot publish.
            storage.remove(draft)


def _swap(storage: Storage, draft: str, folder: str) -> None:
    while True:
        with suppress(FileNotFoundError):
            storage.rename(folder, _own_name(folder, "old"))
        # Listed before our folder is in place: one set aside after that is a later run's only copy.
        superseded = _leftovers(storage, folder, "old")
        try:
            storage.rename(draft, folder)
        except FileExistsError:
            continue  # Another run got in between the two renames.
        for old in superseded:
            # Renamed first, so that a half-removed folder is never recovered.
            with suppress(FileNotFoundError):
                storage.rename(old, rubbish := _own_name(folder, "new"))
                storage.remove(rubbish)
        return


def _own_name(folder: str, kind: str) -> str:
    return hidden_sibling(folder, f"{kind}-{owner_stamp()}")


def _leftovers(storage: Storage, folder: str, kind: str) -> list[str]:
    """Oldest first."""
    pattern = re.escape(hidden_sibling(folder, kind)) + r"-\d+-\w+-\d+"
    siblings = storage.list_folder(folder.rpartition("/")[0])
    return [entry.path for entry in siblings if re.fullmatch(pattern, entry.path)]
