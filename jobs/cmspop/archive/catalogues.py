"""Which DBS dump and which replica snapshot serve a day."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache

from cmspop.archive.finder import Finder, Source
from cmspop.archive.folders import SQOOP, Inputs, list_dump
from cmspop.days import ONE_DAY, days_ending, midnight_ms, today
from cmspop.errors import NeverReadyError, NotReadyError
from cmspop.settings import Settings

SNAPSHOT_DAYS = 4  # The day's own and the three before.
_RULE_TABLES = ("rules", "dataset_locks", "locks", "subscriptions", "rse_usage")
_LONGEST_DUMP_OUTAGE = 30 * ONE_DAY


@dataclass(frozen=True, kw_only=True, eq=False)
class DbsTables(Source):
    tables: tuple[str, ...]
    title: str = "DBS"

    def find(self, finder: Finder, day: date) -> Inputs:
        """The tables of one dump taken after the day ended; an earlier one would lack the day's new files."""
        dated, current = _dbs_folders(finder.settings, finder.settings.inst)
        passed_over = []
        for taken, dump in _dumps_in(finder, dated):
            if taken > day:
                try:
                    return self._list(finder, dump, taken)
                except NotReadyError as reason:
                    passed_over.append(f" ({reason})")
        try:
            found = self._list(finder, current)
            if min(file.modified_ms for table in found.values() for file in table.files) < midnight_ms(day + ONE_DAY):
                raise NotReadyError(f"{current} was written before that day ended")
        except NotReadyError as reason:
            self._check_still_dumped(finder)
            raise NotReadyError(
                f"DBS: no complete dump after {day} in {dated}{''.join(passed_over[:1])}, and {reason}"
            ) from None
        return found

    def newest_day(self, finder: Finder) -> date | None:
        return _last_dumped(finder, finder.settings.inst)

    def _list(self, finder: Finder, dump: str, taken: date | None = None) -> Inputs:
        tables = {table: list_dump(finder.storage, f"{dump}/{table}", taken) for table in self.tables}
        if "FILES" in tables:
            finder.incomplete_dumps.check(tables)
        return tables

    def _check_still_dumped(self, finder: Finder) -> None:
        own, of_global = self.newest_day(finder), _last_dumped(finder, "global")
        if of_global and (not own or of_global - own > _LONGEST_DUMP_OUTAGE):
            raise NeverReadyError(
                f"DBS: the instance {finder.settings.inst} is no longer dumped. "
                f"{f'Its last dump is of {own}' if own else 'It has no dump'}, and that of global is of {of_global}"
            )


@dataclass(frozen=True, kw_only=True, eq=False)
class OptionalDbsTables(DbsTables):
    """For a job that uses a dump if one serves the day, and never waits for one."""

    def find(self, finder: Finder, day: date) -> Inputs:
        try:
            return super().find(finder, day)
        except (NotReadyError, PermissionError):
            return {}


@dataclass(frozen=True, kw_only=True, eq=False)
class ReplicaSnapshot(Source):
    def find(self, finder: Finder, day: date) -> Inputs:
        """`replicas`, and for Rucio `rses` too."""
        name, base = _replica_catalogue(finder.settings, day)
        dumps = _dumps_in(finder, base)
        # An older snapshot stands in only for a day that is over.
        allowed = days_ending(day, SNAPSHOT_DAYS if day < today() else 1)
        reasons = []
        for taken, dump in reversed(dumps):
            if taken in allowed:
                try:
                    if name == "Rucio":
                        return _rucio_tables(finder, base, dump, taken)
                    return {"replicas": list_dump(finder.storage, dump, taken)}
                except NotReadyError as reason:
                    reasons.append(f" ({reason})")
        lack = f"{name}: no complete snapshot of {allowed[0]} to {day} in {base}"
        # A snapshot is of the live database, so one that was missed or has expired cannot be made later.
        if not reasons and (following := next((taken for taken, _ in dumps if taken > day), None)):
            raise NeverReadyError(f"{lack}, and the next that is kept is of {following}")
        raise NotReadyError(lack + "".join(reasons[:1]))

    def newest_day(self, finder: Finder) -> date | None:
        bases = {_replica_catalogue(finder.settings, day)[1] for day in (date.min, today())}
        return max((taken for base in bases for taken, _ in _dumps_in(finder, base)), default=None)

    def has_news(self, finder: Finder, day: date, used: Inputs) -> bool:
        """Whether the day's own snapshot, or a later one of that day, has arrived."""
        if not (old := used.get("replicas")) or (old.taken == day and "rses" in used):  # Rucio has one dump a day.
            return False
        now = finder.survey([self], day).inputs.get("replicas")
        return now is not None and now.taken == day and (old.taken != day or old.name < now.name)


@dataclass(frozen=True, kw_only=True, eq=False)
class ReplicasAndRules(ReplicaSnapshot):
    """With those of Rucio's tables about rules that the same dump has whole. A day never waits for them."""

    def find(self, finder: Finder, day: date) -> Inputs:
        found = super().find(finder, day)
        dump, taken = found["replicas"].folder.rpartition("/")[0], found["replicas"].taken
        for table in _RULE_TABLES if "rses" in found else ():
            with suppress(NotReadyError):
                found[table] = list_dump(finder.storage, f"{dump}/{table}", taken)
        return found


DBS_FILES = DbsTables(name="dbs_files", tables=("FILES", "BLOCKS", "DATASETS"))
DBS_BLOCKS_IF_ANY = OptionalDbsTables(name="dbs_blocks", tables=("BLOCKS",))
DBS_DATASETS = DbsTables(
    name="dbs_datasets",
    tables=("DATASETS", "ACQUISITION_ERAS", "DATASET_OUTPUT_MOD_CONFIGS", "OUTPUT_MODULE_CONFIGS", "RELEASE_VERSIONS"),
)
REPLICAS = ReplicaSnapshot(name="replicas", title="Replicas")
REPLICAS_AND_RULES = ReplicasAndRules(name=REPLICAS.name, title=REPLICAS.title)


def _dbs_folders(settings: Settings, instance: str) -> tuple[str, str]:
    """The folder of the dated dumps, and the undated dump that was kept before them."""
    name = f"PROD_{instance.upper()}"
    return settings.under_root(f"{SQOOP}/dbs/{name}"), settings.under_root(f"{SQOOP}/CMS_DBS3_{name}/current")


def _last_dumped(finder: Finder, instance: str) -> date | None:
    dated, current = _dbs_folders(finder.settings, instance)
    days = [taken for taken, _ in _dumps_in(finder, dated)]
    with suppress(PermissionError):
        days += [datetime.fromtimestamp(table.modified_ms / 1000, UTC).date() for table in finder.list_once(current)]
    return max(days, default=None)


def _replica_catalogue(settings: Settings, day: date) -> tuple[str, str]:
    """Its name and folder. The date decides between the two, because dead PhEDEx was still dumped for years."""
    if day >= settings.rucio_from:
        return "Rucio", settings.under_root(f"{SQOOP}/rucio")
    return "PhEDEx", settings.under_root(f"{SQOOP}/phedex/block-replicas-snapshots/csv")


def _rucio_tables(finder: Finder, base: str, dump: str, taken: date) -> Inputs:
    replicas = list_dump(finder.storage, f"{dump}/replicas", taken)
    reasons = []
    for later, other in _dumps_in(finder, base):
        if later >= taken:
            try:
                return {"replicas": replicas, "rses": list_dump(finder.storage, f"{other}/rses", later)}
            except NotReadyError as reason:
                reasons.append(reason)
    raise NotReadyError(f"{reasons[0]}, and no later dump has `rses`")


@lru_cache(maxsize=16)  # `status` asks for each day.
def _dumps_in(finder: Finder, base: str) -> list[tuple[date, str]]:
    """Oldest first."""
    dumps = []
    for entry in finder.list_once(base):
        if named := re.fullmatch(r"(?:time=)?(\d{4}-\d\d-\d\d)(?:_\d\dh\d\dm\d\ds)?", entry.name):
            with suppress(ValueError):
                dumps.append((date.fromisoformat(named[1]), entry.path))
    return dumps
