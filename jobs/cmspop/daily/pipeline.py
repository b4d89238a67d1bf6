"""The daily pipelines: what each needs for a day, and where its output lies."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from cmspop.settings import STREAMS, Settings, override


@dataclass(frozen=True)
class Pipeline:
    name: str
    output_setting: str
    standard_path: str
    needs: Callable[[Settings, date], list[str]]
    tables: tuple[str, ...] = ("",)

    @property
    def dag_id(self) -> str:
        return f"cms_{self.name}"

    def writing_to(self, settings: Settings, output: str | None) -> Settings:
        return override(settings, **{self.output_setting: output})

    def output(self, settings: Settings) -> str:
        return settings.folder(getattr(settings, self.output_setting), self.standard_path)

    def folder(self, settings: Settings, day: date, table: str | None = None) -> str:
        """The day's folder in `table`, by default in the first."""
        return "/".join(filter(None, [self.output(settings), table or self.tables[0], f"{day:%Y/%m/%d}"]))


def is_stream(need: str) -> bool:
    return need in (*STREAMS, "condor")


def _popularity_needs(settings: Settings, day: date) -> list[str]:
    streams = settings.streams_on(day)
    # Only EOS takes its sites from the replica catalogue.
    return [*streams, "dbs_files", *(["replicas"] if "eos" in streams else [])]


def _phedex_needs(settings: Settings, day: date) -> list[str]:
    # Rucio lists files, and only DBS says which dataset each belongs to.
    return ["replicas", *(["dbs_files"] if day >= settings.rucio_from else [])]


POPULARITY = Pipeline("popularity", "output_dir", "cms/cms-popularity/agg", _popularity_needs)
PHEDEX = Pipeline("phedex", "phedex_output_dir", "cms/phedex", _phedex_needs)
DBS_CONDOR = Pipeline(
    "dbs_condor",
    "condor_output_dir",
    "cms/dbs_condor",
    lambda settings, day: ["condor", "dbs_datasets"],
    tables=("dataset", "campaign", "era", "release", "task_type", "pileup"),
)
PIPELINES = (POPULARITY, PHEDEX, DBS_CONDOR)
