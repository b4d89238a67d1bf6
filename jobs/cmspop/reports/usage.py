"""The columns of a ranking, each from its own source, with what each source lacks."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date

import polars as pl

from cmspop.daily.pipeline import Pipeline
from cmspop.days import describe_days
from cmspop.errors import CmspopError, DataError, NotReadyError
from cmspop.history.months import Damage, Month
from cmspop.history.people import count_people, hash_file
from cmspop.history.store import History
from cmspop.history.usage import FINISHED_JOBS, STREAMS_WITH_SITE, Selection, accesses_measure, amounts, copies_measure
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.sources.streams import ACCESS_STREAMS

ALL_DAYS = "all"
Periods = Mapping[str, Sequence[date]]  # ALL_DAYS, or a month's `YYYY-MM`, with its days.
_TITLES = {name: stream.title for name, stream in ACCESS_STREAMS.items()} | {"jobs": "HTCondor's jobs"}
_USE = list(_TITLES)


class Usage:
    """A column is null in a period for which its source has nothing, and otherwise 0 where nothing was seen."""

    def __init__(self, history: History, days: Sequence[date], selection: Selection) -> None:
        self._history, self._selection, self._by = history, selection, selection.by
        self.notes: list[str] = []
        self.disk_note = "Bytes on disk are unknown: no day of the period has a replica summary."
        by_site, damage, job_damage = "site" in selection.columns, Damage(), Damage()
        own_days = [day for day in days if self._is_of_our_instance(POPULARITY, day)]
        self._months = list(history.months(accesses_measure(selection), own_days, damage))
        self._months += [] if by_site else history.months(FINISHED_JOBS, days, job_damage)
        self._recorded: dict[str, set[date]] = {source: set() for source in (STREAMS_WITH_SITE if by_site else _USE)}
        for month in self._months:
            for day, sources in month.sources.items():
                for source in self._recorded.keys() & sources:
                    self._recorded[source].add(day)
        if not any(self._recorded.values()) and not any(history.day(POPULARITY, day).exists for day in own_days):
            raise NotReadyError(f"{POPULARITY.output(history.settings)} has no day from {days[0]} to {days[-1]}")
        self.streams = [stream for stream in ACCESS_STREAMS if self._recorded.get(stream)]
        retired = history.settings.retired
        self.lacking = {
            source: [day for day in days if day not in seen and day <= retired.get(source, day)]
            for source, seen in self._recorded.items()
        }

        self._note_lacking(days)
        ended = (
            stream for stream in self.streams if max(self._recorded[stream]) <= retired.get(stream, date.max) < days[-1]
        )
        self.notes += [f"{_TITLES[stream]} was retired after {retired[stream]}." for stream in ended]
        self.notes += [f"A day is left out: {cause}." for cause in (*damage.values(), *job_damage.values())]
        if foreign := sorted(set(days) - set(own_days)):
            self.notes.append(f"Left out, as counted for another DBS instance: {describe_days(foreign)}.")
        if old := [day for day in own_days if history.day(POPULARITY, day).by_cmsspark]:
            self.notes.append(f"CMSSpark wrote {describe_days(old)}, and counted a read once for each copy.")
        if by_site:
            self.notes.append("EOS and HTCondor's jobs count at no site, and are left out.")

    def use(self, periods: Periods, names: Sequence[str] | None = None) -> pl.DataFrame:
        """The grouping, `period`, each stream's accesses and `jobs`, for the groups that have any."""
        schema = {self._by: pl.String, "source": pl.String, "amount": pl.Int64, "period": pl.String}
        rows = [pl.LazyFrame(schema=schema)] + [
            self._amounts(month, names).with_columns(period=pl.lit(period))
            for period, days in periods.items()
            for month in self._months
            if month.days[0] in days
        ]
        sums = pl.concat(rows).group_by(self._by, "source", "period").agg(pl.sum("amount"))
        return self._wide(sums.collect(), "source", "amount", _USE)

    def table(
        self, wanted: pl.DataFrame, use: pl.DataFrame, periods: Periods, names: Sequence[str] | None
    ) -> pl.DataFrame:
        """All columns, for the groups and periods in `wanted`, in its order."""
        known = {
            source: [
                period for period, days in periods.items() if not self._recorded.get(source, set()).isdisjoint(days)
            ]
            for source in _USE
        }
        people, known_people = self._people(periods, names)
        disk, known_disk = self._disk(periods, names)
        for columns in (use, people, disk):
            wanted = wanted.join(columns, [self._by, "period"], how="left", maintain_order="left")
        return wanted.with_columns(
            pl.when(pl.col("period").is_in(where)).then(pl.col(name).fill_null(0))
            for name, where in (known | known_people | known_disk).items()
        )

    def _people(self, periods: Periods, names: Sequence[str] | None) -> tuple[pl.DataFrame, dict[str, list[str]]]:
        """The counts, and for each column the periods in which it is exact."""
        days = sorted(set().union(*(self._recorded.get(stream, ()) for stream in ACCESS_STREAMS)))
        key_ids = {day: file.key_id if (file := hash_file(self._history, day)) else None for day in days}
        self._note_keys(key_ids)

        def is_exact(stream: str, period: str) -> bool:
            used = {key_ids[day] for day in self._recorded.get(stream, set()).intersection(periods[period])}
            return len(used) == 1 and None not in used

        known = {stream: [period for period in periods if is_exact(stream, period)] for stream in ACCESS_STREAMS}
        asked = {
            period: [day for day in periods[period] if day in key_ids] for each in known.values() for period in each
        }
        counts = pl.DataFrame(schema={self._by: pl.String, "stream": pl.String, "period": pl.String, "users": pl.Int64})
        try:
            counts = count_people(self._history, asked, self._selection, names) if asked else counts
        except (PermissionError, DataError) as error:
            is_denied = isinstance(error, PermissionError)
            cause = "only the user who runs the daily job can read their hashes" if is_denied else error
            self.notes.append(f"People are unknown: {cause}.")
            known = {stream: [] for stream in known}
        columns = self._wide(counts, "stream", "users", ACCESS_STREAMS)
        suffixed = {stream: f"{stream}_users" for stream in ACCESS_STREAMS}
        return columns.rename(suffixed), {suffixed[stream]: where for stream, where in known.items()}

    def _disk(self, periods: Periods, names: Sequence[str] | None) -> tuple[pl.DataFrame, dict[str, list[str]]]:
        """On the last day of each period that has a replica summary."""
        found = [pl.LazyFrame(schema={self._by: pl.String, "bytes": pl.Int64, "copies": pl.Int64, "period": pl.String})]
        known: dict[str, list[str]] = {"bytes": [], "copies": []}
        for period, days in periods.items():
            if not (month := self._last_copies(days)):
                continue
            [(day, states)] = month.sources.items()
            sums = {"bytes": pl.sum("amount"), "copies": (pl.col("source") == "complete").sum().cast(pl.Int64)}
            found.append(self._amounts(month, names).group_by(self._by).agg(**sums).with_columns(period=pl.lit(period)))
            known["bytes"].append(period)
            known["copies"] += [] if "unknown" in states else [period]
            if period == ALL_DAYS:
                doubt = ", which does not record whether a copy is complete" if "unknown" in states else ""
                self.disk_note = f"Bytes on disk and complete copies are those of {day}{doubt}."
        return pl.concat(found).collect(), known

    def _last_copies(self, days: Sequence[date]) -> Month | None:
        history = self._history
        for day in reversed(days):
            if self._is_of_our_instance(PHEDEX, day):
                if month := next(history.months(copies_measure(history), [day], damage := Damage()), None):
                    return month
                self.notes += [note for cause in damage.values() if (note := f"{cause}.") not in self.notes]
        return None

    def _amounts(self, month: Month, names: Sequence[str] | None) -> pl.LazyFrame:
        rows = amounts(month, self._selection)
        return rows if names is None else rows.filter(pl.col(self._by).is_in(names))

    def _wide(self, rows: pl.DataFrame, names: str, values: str, columns: Iterable[str]) -> pl.DataFrame:
        spread = {name: pl.when(pl.col(names) == name).then(values) for name in columns}
        return rows.select(self._by, "period", **spread).group_by(self._by, "period").max()

    def _is_of_our_instance(self, pipeline: Pipeline, day: date) -> bool:
        with suppress(CmspopError, PermissionError):  # Reading the day reports it.
            if summary := self._history.day(pipeline, day).summary():
                return summary.inst == self._history.settings.inst
        return True

    def _note_lacking(self, days: Collection[date]) -> None:
        titles_by_gap: dict[str, list[str]] = {}
        for source, lacking in self.lacking.items():
            if lacking:
                gap = "the whole period" if len(lacking) == len(days) else describe_days(lacking)
                titles_by_gap.setdefault(gap, []).append(_TITLES[source])
        self.notes += [f"Not counted for {gap}: {', '.join(titles)}." for gap, titles in titles_by_gap.items()]

    def _note_keys(self, key_ids: Mapping[date, str | None]) -> None:
        days_by_key: dict[str | None, list[date]] = {}
        for day, key_id in key_ids.items():
            days_by_key.setdefault(key_id, []).append(day)
        if unhashed := days_by_key.pop(None, None):
            self.notes.append(
                f"People are unknown for any period that includes {describe_days(unhashed)}: "
                "those days have no hashes of their users."
            )
        if len(days_by_key) > 1:
            spans = "; ".join(map(describe_days, days_by_key.values()))
            self.notes.append(f"People are unknown across a change of key. These days each share one: {spans}.")
