"""A stream: a source of records with a folder for each day."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from cmspop.archive.finder import Finder, Source
from cmspop.archive.folders import AbsentError, Inputs, day_folders_in, list_files, list_input
from cmspop.days import ONE_DAY, today
from cmspop.errors import NeverReadyError, NotReadyError
from cmspop.settings import Settings

_KEPT = 400 * ONE_DAY  # MONIT keeps its archive for 13 months.


@dataclass(frozen=True, kw_only=True, eq=False)
class Stream(Source):
    paths: tuple[str, ...]  # Under the root, newest generation first.
    configured_path: Callable[[Settings], str | None] = lambda settings: None

    def find(self, finder: Finder, day: date) -> Inputs:
        """The day in its newest generation that is ready. Never two generations: they would repeat each other."""
        reasons = []
        for folder in self._day_folders(finder.settings, day):
            try:
                return {self.name: list_input(finder.storage, folder)}
            except AbsentError:
                if finder.storage.list_folder(f"{folder}.tmp"):
                    reasons.append(f"{folder}.tmp is not compacted yet")
            except NotReadyError as reason:
                reasons.append(str(reason))
        if reasons:
            raise NotReadyError(f"{self.name}: {reasons[0]}")
        absence = f"{self.name}: absent from {' and '.join(self._day_folders(finder.settings, day)[::2])}"
        if (days := self.days(finder)) and day < min(days[-1], today() - _KEPT):
            raise NeverReadyError(f"{absence}, and older than its oldest day, {days[-1]}")
        raise AbsentError(absence + self._advice_on_absence(finder, day))

    def days(self, finder: Finder) -> list[date]:
        """Every day that has a folder, ready or not, newest first."""
        return _days_in(finder, tuple(self._bases(finder.settings)))

    def newest_day(self, finder: Finder) -> date | None:
        return max(self.days(finder), default=None)

    def has_news(self, finder: Finder, day: date, used: Inputs) -> bool:
        """A file that is new or changed, even if it is still being written. Files that have expired are no news."""
        if not (old := used.get(self.name)):
            return False
        folders = self._day_folders(finder.settings, day)
        if not old.lists_all:  # It was made before some generations were known, so those are no news.
            folders.sort(key=lambda folder: not old.is_at(folder))
        for folder in folders:
            try:
                # A rerun passes over another generation until it is ready, so until then it is no news.
                now = (list_files if old.is_at(folder) else list_input)(finder.storage, folder)
            except NotReadyError:
                continue
            if any(file.size for file in now.files):
                return bool(old.changed_in(now))
        return False

    def _advice_on_absence(self, finder: Finder, day: date) -> str:
        return ""

    def _bases(self, settings: Settings) -> list[str]:
        if not (configured := self.configured_path(settings)):
            return [settings.under_root(path) for path in self.paths]
        base = settings.locate(configured)
        # CMSSpark's conf.json spells out the 2017 paths, which must not hide the later ones.
        for old_path in self.paths[1:]:
            if base.endswith(f"/{old_path}"):
                return [base.removesuffix(old_path) + path for path in self.paths]
        return [base]

    def _day_folders(self, settings: Settings, day: date) -> list[str]:
        """For each generation, the day in MONIT's layout and in Sqoop's, the usual one first."""
        folders = []
        for base in self._bases(settings):
            layouts = [f"{base}/{day:%Y/%m/%d}", f"{base}/year={day.year}/month={day.month}/day={day.day}"]
            folders += layouts[::-1] if base.endswith("avro-snappy") else layouts
        return folders


@lru_cache(maxsize=16)  # `status` asks once for each absent day.
def _days_in(finder: Finder, bases: tuple[str, ...]) -> list[date]:
    return sorted({day for base in bases for day, _ in day_folders_in(base, finder.list_once)}, reverse=True)
