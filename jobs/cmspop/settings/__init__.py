"""The settings file. Loading it touches no other file, so DAG files can do it while they are parsed."""

import os
from typing import Annotated, Any, Literal, get_args

import msgspec

from cmspop.settings.base import Day, Section, read_json_file
from cmspop.settings.outputs import OutputsSettings
from cmspop.settings.reports import ReportsSettings
from cmspop.settings.tasks import TasksSettings
from cmspop.storage import Storage, is_local, local_path

CONFIG_VARIABLE = "CMSPOP_CONFIG"
DbsInstance = Literal["global", "phys01", "phys02", "phys03"]
DBS_INSTANCES = get_args(DbsInstance)

Location = Annotated[str, msgspec.Meta(min_length=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(ge=1)]


class AirflowSettings(Section, frozen=True):
    url: str = "http://localhost:8080"
    username: str | None = None
    password_file: Location | None = None
    first_day: Day | None = None
    poke_seconds: Positive = 900
    wait_hours: Positive = 96
    overdue_hours: Positive = 72
    retries: Annotated[int, msgspec.Meta(ge=0)] = 2
    retry_seconds: Positive = 600
    repair_days: Count = 14
    spark_connection: str = "spark_default"
    spark_jobs_per_task: Count = 2
    spark_pool: str | None = None
    notifier: str | None = None


class Settings(Section, frozen=True):
    root: Location = "hdfs:///"
    inst: DbsInstance = "global"
    streams: tuple[str, ...] | None = None  # None: all.
    retired: dict[str, Day] = {}
    rucio_from: Day = Day(2020, 12, 1)

    aaa_dir: Location | None = None
    cmssw_dir: Location | None = None
    eos_dir: Location | None = None
    jm_dir: Location | None = None
    condor_dir: Location | None = None

    output_dir: Location | None = None
    phedex_output_dir: Location | None = None
    condor_output_dir: Location | None = None
    traces_output_dir: Location | None = None
    parsed_dumps_dir: Location | None = None
    parsed_dumps_kept: Annotated[int, msgspec.Meta(ge=0)] = 4
    reports_dir: Location | None = None
    phedex_local_dir: Location | None = None
    credentials: Location | None = None
    cold_coverage: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.95

    master: str | None = None
    executor_archive: Location | None = None
    keytab: Location | None = None
    principal: str | None = None
    spark_conf: dict[str, str | int | float | bool] = {}

    # In CMSSpark's conf.json, and of no use here.
    py_files: str | None = None
    stomp_path: str | None = None

    airflow: AirflowSettings = AirflowSettings()
    outputs: OutputsSettings = OutputsSettings()
    reports: ReportsSettings = ReportsSettings()
    tasks: TasksSettings = TasksSettings()

    @property
    def spark_properties(self) -> dict[str, str]:
        return {
            key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in self.spark_conf.items()
        }

    @property
    def storage(self) -> Storage:
        return Storage(tuple(entry for entry in self.spark_properties.items() if entry[0].startswith("spark.hadoop.")))

    def under_root(self, standard_path: str) -> str:
        root = self.root if self.root.endswith("/") else f"{self.root}/"
        return _absolute(root + standard_path) if is_local(root) else root + standard_path

    def locate(self, path: str) -> str:
        """A path from a flag or setting. Beside a Hadoop root, `/a/b` means what it means to Hadoop."""
        if path.startswith("/") and not is_local(self.root):
            path = self.storage.on_default_file_system(path)
        return _absolute(path) if is_local(path) else path.rstrip("/")

    def folder(self, configured: str | None, standard_path: str) -> str:
        return self.locate(configured) if configured else self.under_root(standard_path)


def _absolute(path: str) -> str:
    return os.path.normpath(path if path.startswith("/") else local_path(path).expanduser().absolute())


def load_settings(path: str | None = None, **flags: Any) -> Settings:
    """The settings from `path` or `$CMSPOP_CONFIG`, with the flags that were given on top."""
    path = path or os.environ.get(CONFIG_VARIABLE)
    return override(read_json_file(path, Settings, "settings") if path else Settings(), **flags)


def override(settings: Settings, **flags: Any) -> Settings:
    return msgspec.structs.replace(settings, **{key: value for key, value in flags.items() if value is not None})
