"""What an archive says, apart from how any generation of it is written."""

from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class Dataset:
    id: int
    name: str
    created: date
    era: str | None = None
    releases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Block:
    id: int
    dataset: Dataset
    files: tuple[str, ...]
    file_bytes: int = 2_000_000_000
    file_events: int = 10_000

    @property
    def name(self) -> str:
        return f"{self.dataset.name}#{self.id:032x}"


@dataclass(frozen=True)
class Replica:
    block: Block
    node: str  # As PhEDEx names it.
    created: date
    group: int | None = None
    absent_files: int = 0
    accessed: date | None = None  # This and `locks` are Rucio's alone, and the same for each file.
    locks: int = 1

    @property
    def files(self) -> tuple[str, ...]:
        return self.block.files[self.absent_files :]


@dataclass(frozen=True)
class Access:
    path: str
    site: str | None = None
    user: str | None = None
    job: str | None = None
    cpu: float | None = None
    is_write: bool = False
