"""One place to ask for a day's inputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TypeVar

from cmspop.archive.folders import Inputs, check_root
from cmspop.archive.incomplete_dumps import IncompleteDumpError, IncompleteDumps
from cmspop.errors import LostWorkError, NeverReadyError, NotReadyError
from cmspop.settings import Settings
from cmspop.storage import Entry

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True, eq=False)
class Source(ABC):
    """Something that a pipeline reads: a stream, or some tables of a catalogue."""

    name: str
    title: str  # As pages and messages show it.

    @abstractmethod
    def find(self, finder: "Finder", day: date) -> Inputs:
        """The folders that serve the day. Raises `NotReadyError`."""

    @abstractmethod
    def newest_day(self, finder: "Finder") -> date | None:
        """The date of its newest folder, ready or not."""

    def has_news(self, finder: "Finder", day: date, used: Inputs) -> bool:
        """Whether a day that was made from `used` must be run again."""
        return False


@dataclass
class Survey:
    """The inputs that are ready, and for each source that is not, the reason."""

    inputs: Inputs = field(default_factory=dict)
    missing: dict[str, NotReadyError] = field(default_factory=dict)

    @property
    def is_hopeless(self) -> bool:
        return any(isinstance(reason, NeverReadyError) for reason in self.missing.values())

    @property
    def reasons(self) -> str:
        return "; ".join(map(str, self.missing.values()))


class Finder:
    """It remembers which days and dumps exist, so make a new one to see new ones."""

    def __init__(self, settings: Settings) -> None:
        check_root(settings)
        self.settings, self.storage = settings, settings.storage
        self._listings: dict[str, list[Entry]] = {}
        self.incomplete_dumps = IncompleteDumps(settings, self.list_once)

    def find(self, sources: Iterable[Source], day: date) -> Inputs:
        """Raises `NotReadyError` with all that is missing."""
        survey = self.survey(sources, day)
        if survey.is_hopeless:
            raise NeverReadyError(f"{day} can never run. {survey.reasons}")
        if survey.missing:
            raise NotReadyError(f"{day} is not ready. {survey.reasons}")
        return survey.inputs

    def run_on(self, sources: Sequence[Source], day: date, inputs: Inputs, job: Callable[[Inputs], T]) -> T:
        """Run `job` on `inputs`. While it finds the DBS dump incomplete, find `sources` again and run it on those."""
        has_lost_work = False
        while True:
            try:
                return job(inputs)
            except IncompleteDumpError as error:
                self.incomplete_dumps.add(error)
                inputs = inputs | self.find(sources, day)
            except LostWorkError:
                if has_lost_work:
                    raise
                has_lost_work = True

    def survey(self, sources: Iterable[Source], day: date) -> Survey:
        survey = Survey()
        for source in sources:
            try:
                survey.inputs |= source.find(self, day)
            except NotReadyError as reason:
                survey.missing[source.name] = reason
        return survey

    def list_once(self, folder: str) -> list[Entry]:
        if folder not in self._listings:
            self._listings[folder] = self.storage.list_folder(folder)
        return self._listings[folder]
