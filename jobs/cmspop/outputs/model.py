"""The types that the ledger and every kind of storage share."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path
from typing import Any, Protocol, Self

import xxhash

from cmspop.errors import CmspopError, DataError

RUCIO = "rucio:"
DONE_KEY = "processing_done"  # Rucio reserves the key `complete`.


@dataclass(frozen=True)
class Series:
    """The numbered datasets of one output pattern."""

    storage: str  # A URL, or `rucio:SCOPE`.
    prefix: str  # In Rucio: the NAME that the datasets start with, if any, or CMS's /PRIMARY/PROCESSED/TIER.
    workflow: int
    stage: int
    pattern: int

    @property
    def has_cms_names(self) -> bool:
        """Whether the numbered datasets are the blocks of a CMS dataset."""
        return self.prefix.startswith("/")

    def dataset(self, number: int) -> str:
        """The dataset's `SCOPE:NAME`, or its URL."""
        return f"{self}n{number:04}" if self.storage.startswith(RUCIO) else f"{self}/{number}"

    def metadata(self, number: int) -> dict[str, int]:
        return {"workflow": self.workflow, "stage": self.stage, "pattern": self.pattern, "number": number}

    def __str__(self) -> str:
        if not self.storage.startswith(RUCIO):
            return f"{self.storage}/{self.workflow}/{self.stage}/{self.pattern}"
        prefix = self.prefix and self.prefix + ("#" if self.has_cms_names else "-")
        return f"{self.storage.removeprefix(RUCIO)}:{prefix}w{self.workflow}s{self.stage}p{self.pattern}"


@dataclass(frozen=True)
class Dataset:
    """A numbered dataset or folder, as its storage shows it."""

    series: Series
    number: int
    files: int
    complete: bool

    @property
    def name(self) -> str:
        return self.series.dataset(self.number)

    def as_dict(self) -> dict[str, object]:
        return {"name": self.name, **self.series.metadata(self.number), "files": self.files, "complete": self.complete}


@dataclass(frozen=True, slots=True)
class StoredFile:
    name: str
    dataset: str
    is_new: bool  # False if an earlier put had stored it.


class FileChangedError(CmspopError):
    """A file was still being written."""


def new_fingerprint() -> Any:
    return xxhash.xxh3_128()


def fingerprint_of(path: Path) -> str:
    with path.open("rb") as content:
        return str(file_digest(content, new_fingerprint).hexdigest())


@dataclass(frozen=True)
class LocalFile:
    path: Path
    size: int
    modified_ns: int
    fingerprint: str

    @classmethod
    def read(cls, path: Path) -> Self:
        status = path.stat()
        file = cls(path, status.st_size, status.st_mtime_ns, fingerprint_of(path))
        file.check_unchanged()
        return file

    @property
    def name(self) -> str:
        return self.path.name

    def check_unchanged(self) -> None:
        status = self.path.stat()
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified_ns):
            raise FileChangedError(
                f"{self.path} changed while it was being stored, so it was not stored: "
                "put it once it is written, and in Rucio under another name"
            )

    def name_is_taken(self, where: str) -> DataError:
        return DataError(f"{self.path}: the name {self.name} is taken by other content in {where}: rename the file")


@dataclass(frozen=True)
class Place:
    """A file's reservation in a numbered dataset."""

    file: LocalFile
    number: int
    attempt: int = 1  # Each put of a file gets its own number, which names its draft.
    confirmed: bool = False


class Store(Protocol):
    """A kind of storage. Each call may be repeated, also after a kill and while another process makes the same one."""

    def claim(self, series: Series, ledger_id: str, is_known: bool) -> None:
        """Mark the series as counted by this ledger, or fail if it is counted elsewhere."""

    def check(self, series: Series, files: Sequence[LocalFile]) -> None:
        """Fail if these files could never be stored, so that no place is reserved for them."""

    def create(self, series: Series, number: int, ledger_id: str) -> None: ...

    def contents(self, series: Series, number: int) -> dict[str, int]:
        """Each listed file's size, by name. Empty if there is no such dataset."""

    def verified_contents(self, series: Series, number: int) -> dict[str, int]:
        """The same, without the files that a catalogue lists and the storage behind it has lost. May be slower."""

    def missing(self, series: Series, number: int, places: Sequence[Place]) -> list[Place]: ...

    def store(self, series: Series, number: int, places: Sequence[Place]) -> None: ...

    def datasets(self, workflow: int) -> list[Dataset]: ...

    def complete(self, series: Series, datasets: Sequence[Dataset]) -> None: ...


def check_format(version: int, newest_known: int, where: str) -> None:
    if version > newest_known:
        raise CmspopError(f"{where} has format {version}, and this cmspop reads up to {newest_known}: upgrade it")


def counted_elsewhere(series: Series) -> DataError:
    return DataError(
        f"{series} was not started with this ledger, and two ledgers could overfill its datasets: "
        "use the ledger that its first put used, or choose another workflow or stage"
    )
