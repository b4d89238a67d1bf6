"""Trying each part of an installation, without changing any."""

import errno
import logging
import math
import pkgutil
import posixpath
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Literal

from cmspop.archive.finder import Finder, Source
from cmspop.archive.folders import check_root
from cmspop.daily.pipeline import Pipeline
from cmspop.days import ONE_DAY, days_ending, today
from cmspop.errors import CmspopError, describe_error
from cmspop.history.pipelines import PIPELINES
from cmspop.monit.broker import Broker
from cmspop.operations.airflow_api import AirflowApi
from cmspop.operations.check_executor import try_executor
from cmspop.settings import Settings
from cmspop.settings.credentials import FileDestination, read_destination
from cmspop.storage import Storage, is_local
from cmspop.storage.installation import find_java, refuse_another_pyspark, spark_home, spark_version

log = logging.getLogger(__name__)
Folders = Mapping[str, Callable[[Settings], str | None]]
_DAYS_SEARCHED = 31


@dataclass(frozen=True)
class Finding:
    verdict: Literal["OK", "FAIL", "skipped"]
    subject: str
    detail: str


class _SkippedError(Exception):
    """The part is not configured, or cannot be tried until another part is mended."""


def check_installation(settings: Settings, other_outputs: Folders) -> Iterator[Finding]:
    """`other_outputs` are the folders that are written besides the daily pipelines'."""
    yield (java := check_java())
    trial, yesterday = _Trial(settings, has_java=java.verdict == "OK"), today() - ONE_DAY
    yield _attempt("ticket", trial.ticket)
    sources: dict[str, Source] = {}  # Two pipelines may each have their own view of one input.
    readers: dict[Source, list[Pipeline]] = defaultdict(list)
    for pipeline in PIPELINES:
        try:
            for source in pipeline.needs(settings, yesterday):
                readers[sources.setdefault(source.name, source)].append(pipeline)
        except CmspopError as error:
            yield Finding("FAIL", f"inputs of {pipeline.name}", str(error))
    for source, pipelines in readers.items():
        yield _attempt(f"input {source.name}", partial(trial.input, source, pipelines, yesterday))
    for name, folder in {**{pipeline.name: pipeline.output for pipeline in PIPELINES}, **other_outputs}.items():
        yield _attempt(f"output {name}", partial(trial.output, folder))
    yield _attempt("executor", trial.executor)
    yield _attempt("broker", trial.broker)
    yield _attempt("Airflow", trial.airflow)
    yield _attempt("notifier", trial.notifier)


def check_java() -> Finding:
    def versions() -> str:
        refuse_another_pyspark()
        java = find_java()
        return f"Java {java.version} in {java.home}; Spark {spark_version()} in {spark_home()}"

    return _attempt("Java and Spark", versions)


def _attempt(subject: str, action: Callable[[], str]) -> Finding:
    try:
        return Finding("OK", subject, action())
    except _SkippedError as reason:
        return Finding("skipped", subject, str(reason))
    except Exception as error:  # Whatever went wrong, the other parts are still tried.
        log.debug("The failure in full", exc_info=True)
        return Finding("FAIL", subject, describe_error(error) or repr(error))


@dataclass
class _Trial:
    """Each method returns what it found, or raises an error that gives the remedy."""

    settings: Settings
    has_java: bool
    hadoop_is_down: bool = False  # Every further question would wait as long for the same answer.
    input_files: list[str] = field(default_factory=list)

    def ticket(self) -> str:
        if is_local(root := self.settings.root):
            raise _SkippedError("the root is a local folder")
        self._need_access(root)
        try:
            check_root(self.settings)
        except ConnectionError:
            self.hadoop_is_down = True
            raise
        return f"Hadoop lets this account reach {root}"

    def input(self, source: Source, readers: list[Pipeline], yesterday: date) -> str:
        self._need_access(self.settings.root)
        finder = Finder(self.settings)
        reasons: list[str] = []
        if not any(pipeline.due_days(finder, [yesterday]) for pipeline in readers):
            raise _SkippedError("it is optional, and is retired or not in the archive")
        for day in reversed(days_ending(yesterday, _DAYS_SEARCHED)):
            survey = finder.survey([source], day)
            if not survey.missing:
                self.input_files += [file.path for found in survey.inputs.values() for file in found.files[:1]]
                if len(reasons) > math.ceil(self.settings.airflow.overdue_hours / 24):
                    raise CmspopError(f"its newest day is {day}. Ask its producer about the next: {reasons[-1]}")
                return f"its newest day is {day}"
            reasons.append(survey.reasons)
        raise CmspopError(f"none of the last {_DAYS_SEARCHED} days is ready. {reasons[0]}")

    def output(self, locate: Callable[[Settings], str | None]) -> str:
        if not (folder := locate(self.settings)):
            raise _SkippedError("no folder is set")
        self._need_access(folder)
        return _try_writing(self.settings.storage, folder)

    def executor(self) -> str:
        self._need_java()
        self._need_access(self.settings.root)
        return try_executor(self.settings, next(iter(self.input_files), None))

    def broker(self) -> str:
        if not self.settings.credentials:
            raise _SkippedError("`credentials` is not set")
        destination = read_destination(self.settings.credentials)
        if isinstance(destination, FileDestination):
            raise _SkippedError(f"documents go to {destination.path}")
        with Broker(destination):
            return f"logged in to {destination.host_and_ports}"

    def airflow(self) -> str:
        airflow = self.settings.airflow
        if not airflow.username and not airflow.password_file:
            raise _SkippedError("`airflow.username` is not set, so late data is not repaired")
        with closing(AirflowApi(airflow)) as api:
            api.check_scheduler()
        return f"logged in to {airflow.url} as {airflow.username}; its scheduler is running"

    def notifier(self) -> str:
        if not (name := self.settings.airflow.notifier):
            raise _SkippedError("`airflow.notifier` is not set, so nobody hears of a failed day")
        remedy = "`airflow.notifier` must be MODULE:NAME of a notifier that Airflow's Python can import"
        try:
            notifier = pkgutil.resolve_name(name)
        except Exception as error:  # Importing runs the operator's own code.
            raise CmspopError(f"cannot import {name} ({error}): {remedy}") from error
        if not callable(notifier) or isinstance(notifier, type):
            raise CmspopError(f"{name} is neither a notifier object nor a function: {remedy}")
        return f"{name} can be imported"

    def _need_java(self) -> None:
        if not self.has_java:
            raise _SkippedError("it needs Java and Spark")

    def _need_access(self, path: str) -> None:
        if not is_local(path):
            self._need_java()
            if self.hadoop_is_down:
                raise _SkippedError("Hadoop cannot be reached")


def _try_writing(storage: Storage, folder: str) -> str:
    """Only a real write meets quotas, safe mode and access lists."""
    existing = folder
    try:
        while not storage.is_folder(existing) and (parent := _parent(existing)) != existing:
            existing = parent
        if existing != folder and any(f"{folder}/".startswith(f"{e.path}/") for e in storage.list_folder(existing)):
            raise NotADirectoryError(errno.ENOTDIR, "a file is in the folder's way")
        probe = posixpath.join(existing, f".cmspop-check-{uuid.uuid4().hex}")
        storage.write_bytes(probe, b"")
        storage.remove(probe)
    except ConnectionError:
        raise
    except OSError as error:
        remedy = "give this account room and the right to write there, or name another folder in the settings"
        raise CmspopError(f"cannot write in {existing} ({error.strerror}): {remedy}") from error
    return f"{folder} can be written" if existing == folder else f"{folder} can be created"


def _parent(folder: str) -> str:
    """The top of a file system, such as `hdfs://host/`, is its own parent."""
    system = found[0] if (found := re.match(r"[^/]+://[^/]*", folder)) else ""
    return system + posixpath.dirname(folder.removeprefix(system))
