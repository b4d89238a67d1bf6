"""One line of a folder's listing."""

import msgspec


class Entry(msgspec.Struct, frozen=True):
    path: str
    size: int
    modified_ms: int
    is_folder: bool = False

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]
