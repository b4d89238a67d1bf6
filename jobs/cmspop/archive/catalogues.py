"""Which DBS dump and which replica snapshot serve a day."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from cmspop.archive.folders import SQOOP, Inputs, check_root, list_dump
from cmspop.days import ONE_DAY, days_ending, midnight_ms, today
from cmspop.errors import NotReadyError
from cmspop.settings import Settings
from cmspop.storage import LOCAL

FILE_TABLES = ("FILES", "BLOCKS", "DATASETS")
SNAPSHOT_DAYS = 4  # The day's own and the three before.


class Catalogues:
    """Remembers its listings of dumps, so make a new one to see new dumps."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._dumps: dict[str, list[tuple[date, str]]] = {}

    def dbs(self, day: date, tables: Sequence[str]) -> Inputs:
        """The tables of one dump taken after the day ended; an earlier one would lack the day's new files."""
        instance = self._settings.inst.upper()
        dated = self._settings.under_root(f"{SQOOP}/dbs/PROD_{instance}")
        passed_over = []
        for taken, dump in self._dated(dated):
            if taken > day:
                try:
                    return {table: list_dump(f"{dump}/{table}", taken) for table in tables}
                except NotReadyError as reason:
                    passed_over.append(f" ({reason})")

        current = self._settings.under_root(f"{SQOOP}/CMS_DBS3_PROD_{instance}/current")
        none_dated = f"DBS: no complete dump after {day} in {dated}{''.join(passed_over[:1])}"
        try:
            found = {table: list_dump(f"{current}/{table}") for table in tables}
        except NotReadyError as reason:
            check_root(self._settings, current)
            raise NotReadyError(f"{none_dated}, and {reason}") from None
        if min(file.modified_ms for table in found.values() for file in table.files) < midnight_ms(day + ONE_DAY):
            raise NotReadyError(f"{none_dated}, and {current} was written before that day ended")
        return found

    def replicas(self, day: date) -> Inputs:
        """`replicas`, and for Rucio `rses` too. The date decides between the two: dead PhEDEx was dumped for years."""
        from_rucio = day >= self._settings.rucio_from
        path = "rucio" if from_rucio else "phedex/block-replicas-snapshots/csv"
        base = self._settings.under_root(f"{SQOOP}/{path}")
        # An older snapshot stands in only for a day that is over.
        allowed = days_ending(day, SNAPSHOT_DAYS if day < today() else 1)
        reasons = []
        for taken, dump in reversed(self._dated(base)):
            if taken in allowed:
                try:
                    return self._rucio(base, dump, taken) if from_rucio else {"replicas": list_dump(dump, taken)}
                except NotReadyError as reason:
                    reasons.append(f" ({reason})")
        check_root(self._settings, base)
        name = "Rucio" if from_rucio else "PhEDEx"
        raise NotReadyError(f"{name}: no complete snapshot of {allowed[0]} to {day} in {base}{''.join(reasons[:1])}")

    def _rucio(self, base: str, dump: str, taken: date) -> Inputs:
        try:
            replicas = list_dump(f"{dump}/replicas", taken)
        except PermissionError:
            if taken < today() - ONE_DAY:
                raise
            raise NotReadyError(f"{dump} is not readable until its last table is dumped") from None
        for later, other in self._dated(base):
            if later >= taken:
                with suppress(NotReadyError):
                    return {"replicas": replicas, "rses": list_dump(f"{other}/rses", later)}
        raise NotReadyError(f"neither {dump} nor a later dump has `rses`")

    def _dated(self, base: str) -> list[tuple[date, str]]:
        """Oldest first."""
        if base not in self._dumps:
            dumps = []
            for entry in LOCAL.list_folder(base):
                if named := re.fullmatch(r"(?:time=)?(\d{4}-\d\d-\d\d)(?:_\d\dh\d\dm\d\ds)?", entry.name):
                    with suppress(ValueError):
                        dumps.append((date.fromisoformat(named[1]), entry.path))
            self._dumps[base] = dumps
        return self._dumps[base]
