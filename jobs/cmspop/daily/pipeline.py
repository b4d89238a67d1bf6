"""What defines a daily pipeline. Its command, status, repair, calendar row and DAG tasks all follow from this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import TYPE_CHECKING

from cmspop.archive.finder import Finder, Source
from cmspop.archive.folders import Inputs, day_folders_in
from cmspop.archive.streams import Stream
from cmspop.daily.accounting import Counts, ReplicaCounts
from cmspop.settings import Settings

if TYPE_CHECKING:
    from cmspop.spark.context import Spark


@dataclass(frozen=True, kw_only=True)
class OutputTable:
    """A CSV table, published as `OUTPUT/NAME/YYYY/MM/DD`. A pipeline's only table needs no name."""

    name: str = ""
    starts_with: str  # A pattern for the start of a part. It tells CMSSpark's days, which have no summary, apart.
    has_header: bool = True
    side_files: tuple[str, ...] = ()  # Those that every day of ours has beside its CSV.
    names_users: bool = False  # It is then deposited only if the settings ask for it by name.


@dataclass(frozen=True)
class Draft:
    """What a job is given: one day's inputs, and for each table the folder to write in."""

    spark: "Spark"
    settings: Settings
    day: date
    inputs: Inputs
    folders: Mapping[str, str]
    output: str  # The folder that holds all days.

    @property
    def folder(self) -> str:
        """The first table's."""
        return next(iter(self.folders.values()))


@dataclass(frozen=True)
class Written:
    """What a job returns."""

    tables: Sequence[tuple[int, str]]  # What `write_csv` returned for each of the pipeline's tables, in order.
    streams: dict[str, Counts] = field(default_factory=dict)
    replicas: ReplicaCounts = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class Pipeline:
    """Sensors and `status` load the definitions, so `job` imports PySpark and Polars only when it is called."""

    name: str
    title: str  # As pages show it.
    command: str
    description: str  # The command's help.
    sources: tuple[Source, ...]
    job: Callable[[Draft], Written]
    tables: tuple[OutputTable, ...]
    standard_path: str  # Of the output, under the root.
    configured_path: Callable[[Settings], str | None] = lambda settings: None
    choose_sources: Callable[[Settings, date], Sequence[Source]] | None = None  # Where a day needs only some.
    is_sent: bool = False  # To MONIT.
    is_optional: bool = False  # An archive may lack its stream, or have it only from some day on.
    succeeds_cmsspark: bool = True  # If so, a day that has only a CSV is CMSSpark's. If not, it is damaged.

    @property
    def dag_id(self) -> str:
        return f"cms_{self.name}"

    @property
    def streams(self) -> list[Stream]:
        return [source for source in self.sources if isinstance(source, Stream)]

    def needs(self, settings: Settings, day: date) -> Sequence[Source]:
        return self.choose_sources(settings, day) if self.choose_sources else self.sources

    def needed_streams(self, settings: Settings, day: date) -> list[Stream]:
        return [source for source in self.needs(settings, day) if isinstance(source, Stream)]

    def first_day(self, finder: Finder) -> date | None:
        """Of its streams in the archive, or of its output, which outlasts them."""
        days = [day for day, _ in day_folders_in(self.table_folder(finder.settings), finder.list_once)]
        return min([*days, *(day for stream in self.streams for day in stream.days(finder))], default=None)

    def due_days(self, finder: Finder, days: Sequence[date]) -> list[date]:
        """Those that it has to run for. An optional pipeline idles before its stream begins and after it ends."""
        if not self.is_optional:
            return list(days)
        first, retired = self.first_day(finder), finder.settings.retired
        last = min((retired[stream.name] for stream in self.streams if stream.name in retired), default=date.max)
        return [day for day in days if first and first <= day <= last]

    def writing_to(self, output: str | None) -> "Pipeline":
        return replace(self, configured_path=lambda settings: output) if output else self

    def output(self, settings: Settings) -> str:
        return settings.folder(self.configured_path(settings), self.standard_path)

    def table_folder(self, settings: Settings, table: str | None = None) -> str:
        """The folder that holds a table's days, by default the first table's."""
        return "/".join(filter(None, [self.output(settings), table or self.tables[0].name]))

    def folder(self, settings: Settings, day: date, table: str | None = None) -> str:
        return f"{self.table_folder(settings, table)}/{day:%Y/%m/%d}"
