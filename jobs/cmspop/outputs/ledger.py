"""Which file has which place. A place is given once and never taken back, so no dataset can exceed its limit."""

import uuid
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from cmspop.clients.database_urls import check_password
from cmspop.clients.extras import needs_extra
from cmspop.errors import CmspopError, DataError
from cmspop.outputs.model import LocalFile, Place, Series, check_format

_FORMAT_VERSION = 1
_LOCK_WAIT_SECONDS = 300
_NEARLY_FULL = 0.9
_ANY_CONTENT = ""  # The fingerprint of a place that was released.

_schema = sql.MetaData()
_about = sql.Table(
    "cmspop_outputs_ledger",
    _schema,
    sql.Column("id", sql.Text, primary_key=True),
    sql.Column("format_version", sql.Integer, nullable=False),
)
_series = sql.Table(
    "cmspop_outputs_series",
    _schema,
    sql.Column("id", sql.Integer, primary_key=True),
    *(sql.Column(name, sql.BigInteger, nullable=False) for name in ("workflow", "stage", "pattern")),
    *(sql.Column(name, sql.Text, nullable=False) for name in ("storage", "prefix")),
    # These describe the dataset that is being filled, so that a reservation need not count files.
    *(sql.Column(name, sql.BigInteger, nullable=False) for name in ("number", "taken", "max_files")),
    sql.Column("finished", sql.Boolean, nullable=False, default=False),
    sql.UniqueConstraint("workflow", "stage", "pattern", "storage", "prefix"),
)
_places = sql.Table(
    "cmspop_outputs_places",
    _schema,
    # The name comes first in the key. Otherwise PostgreSQL, with old statistics, scans a series to find a name.
    sql.Column("name", sql.Text, primary_key=True),
    sql.Column("series_id", sql.Integer, primary_key=True),
    sql.Column("number", sql.Integer, nullable=False),
    sql.Column("fingerprint", sql.Text, nullable=False),
    sql.Column("size", sql.BigInteger, nullable=False),
    sql.Column("attempts", sql.Integer, nullable=False, default=1),
    sql.Column("confirmed", sql.Boolean, nullable=False, default=False),
)


@dataclass(frozen=True)
class Reservation:
    places: list[Place]
    needed_soon: int | None  # The number of the next dataset, once the current one is nearly full.


@dataclass(frozen=True)
class ReservedFile:
    fingerprint: str
    confirmed: bool


def parse_url(text: str) -> sql.URL:
    check_password(text, "the ledger")
    try:
        url = sql.make_url(text)
    except (sql.exc.ArgumentError, ValueError):
        url = sql.URL.create("unknown")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(database=str(Path(url.database).expanduser()))
    if url.get_backend_name() == "postgresql":
        return url.set(drivername="postgresql+psycopg")
    raise CmspopError("the ledger must be sqlite:///FILE or postgresql://USER@HOST/DATABASE")


def is_absent(url: sql.URL) -> bool:
    return url.get_backend_name() == "sqlite" and not Path(str(url.database)).exists()


@contextmanager
def open_ledger(url: sql.URL) -> Iterator["Ledger"]:
    if url.get_backend_name() == "sqlite":
        Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
        engine = sql.create_engine(url, connect_args={"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None})
    else:
        with needs_extra("outputs"):
            # A connection may have been dropped during a long upload, hence the ping.
            engine = sql.create_engine(
                url, isolation_level="READ COMMITTED", pool_pre_ping=True, connect_args={"connect_timeout": 15}
            )
    try:
        yield Ledger(engine)
    finally:
        engine.dispose()


class Ledger:
    def __init__(self, engine: sql.Engine) -> None:
        self._engine = engine
        self.name = f"the ledger {engine.url.set(query={}).render_as_string(hide_password=True)}"
        with self._locked("schema") as connection:
            if not sql.inspect(connection).has_table(_about.name):
                _schema.create_all(connection)
                connection.execute(_about.insert().values(id=uuid.uuid4().hex, format_version=_FORMAT_VERSION))
            about = connection.execute(_about.select()).one()
        check_format(about.format_version, _FORMAT_VERSION, self.name)
        self.id: str = about.id

    @contextmanager
    def _locked(self, subject: object) -> Iterator[sql.Connection]:
        """A transaction that waits for all others on the same subject. A killed process loses its lock."""
        try:
            with self._engine.begin() as connection:
                if self._engine.name == "sqlite":
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_LOCK_WAIT_SECONDS}s'")
                    connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_lock_key(subject))))
                yield connection
        except sql.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise CmspopError(f"cannot use {self.name}: {cause}") from None

    def series_of(self, workflow: int, stage: int | None) -> list[Series]:
        with self._locked(workflow) as connection:
            return _series_of(connection, workflow, stage)

    def reserved_file(self, series: Series, name: str) -> ReservedFile | None:
        with self._locked(series.workflow) as connection:
            state = _state(connection, series)
            row = state and connection.execute(_places.select().where(_named(state.id, [name]))).first()
        return ReservedFile(row.fingerprint, row.confirmed) if row else None

    def reserve(self, series: Series, files: Sequence[LocalFile], max_files: int) -> Reservation:
        """A place for every file, or for none. A file that has one gets the same again."""
        with self._locked(series.workflow) as connection:
            if (state := _state(connection, series)) is None:
                start = _series.insert().values(**asdict(series), number=1, taken=0, max_files=max_files)
                state = connection.execute(start.returning(_series)).one()
            theirs = _named(state.id, [file.name for file in files])
            again = _places.update().where(theirs).values(attempts=_places.c.attempts + 1).returning(_places)
            known = {row.name: row for row in connection.execute(again)}

            number, taken, limit = state.number, state.taken, state.max_files
            places, new_rows = [], []
            for file in files:
                row = known.get(file.name)
                if row and row.fingerprint == _ANY_CONTENT:
                    rebind = _places.update().where(_named(state.id, [file.name]))
                    connection.execute(rebind.values(fingerprint=file.fingerprint, size=file.size))
                elif row and row.fingerprint != file.fingerprint:
                    where = series.dataset(row.number)
                    raise file.name_is_taken(where) if row.confirmed else _name_is_reserved(file, where)
                if state.finished and not (row and row.confirmed):
                    raise DataError(f"{series} is finished, and cannot take {file.path}")
                if row:
                    places.append(Place(file, row.number, row.attempts, row.confirmed))
                    continue
                # A dataset keeps to the lowest limit of all the puts that add to it.
                limit = min(limit, max_files)
                if taken >= limit:
                    number, taken, limit = number + 1, 0, max_files
                taken += 1
                places.append(Place(file, number))
                new_rows.append(
                    {"name": file.name, "number": number, "fingerprint": file.fingerprint, "size": file.size}
                )
            if new_rows:
                connection.execute(_places.insert().values(series_id=state.id), new_rows)
                connection.execute(_change(state.id).values(number=number, taken=taken, max_files=limit))
        return Reservation(places, number + 1 if taken >= limit * _NEARLY_FULL and not state.finished else None)

    def confirm(self, series: Series, places: Sequence[Place]) -> None:
        with self._locked(series.workflow) as connection:
            theirs = _named(_state(connection, series).id, [place.file.name for place in places])
            connection.execute(_places.update().where(theirs).values(confirmed=True))

    def release(self, series: Series, places: Sequence[Place]) -> None:
        """Let these places take other content. The caller has stopped uploading to them, and they hold nothing.

        A place that a second put has reserved is kept, because that put may still rename its draft to the name.
        """
        with self._locked(series.workflow) as connection:
            theirs = _named(_state(connection, series).id, [place.file.name for place in places])
            unshared = _places.update().where(theirs, _places.c.attempts == 1, ~_places.c.confirmed)
            connection.execute(unshared.values(fingerprint=_ANY_CONTENT, attempts=0))

    def check_is_current(self, series: Series, contents: Callable[[int], dict[str, int]]) -> None:
        """Fail if a dataset that may take more files holds one that has no place, as after restoring an old backup."""
        with self._locked(series.workflow) as connection:
            state = _state(connection, series)
        # The storage is listed first, because a simultaneous put reserves a place before it uploads.
        for number in (state.number, state.number + 1):
            if not (held := contents(number)):
                continue
            with self._locked(series.workflow) as connection:
                placed = sql.select(_places.c.name).where(_places.c.number == number)
                known = {
                    name
                    for some in _in_batches(list(held))
                    for name in connection.scalars(placed.where(_named(state.id, some)))
                }
            # Hidden files, such as NFS leaves behind, are not ours to count.
            if unknown := sorted(name for name in held.keys() - known if not name.startswith(".")):
                raise DataError(
                    f"{series.dataset(number)} holds {unknown[0]}, which {self.name} did not put there, so the dataset "
                    "could be overfilled. If the ledger is an old backup, use another workflow or stage; "
                    "otherwise remove the file"
                )

    def stored(self, series: Series) -> dict[int, dict[str, int]]:
        """The sizes of the confirmed files, by dataset number and name."""
        with self._locked(series.workflow) as connection:
            return _stored(connection, series)

    def follow_move(self, series: Series, contents: Callable[[int], dict[str, int]]) -> None:
        """Make `series` continue the one whose files were moved there. `contents` lists a dataset at the new address.

        Started afresh, the series would fill its datasets a second time.
        """
        with self._locked(series.workflow) as connection:
            if _state(connection, series):
                return
            origins = [
                other
                for other in _series_of(connection, series.workflow, series.stage)
                if replace(other, storage=series.storage) == series
                and (stored := _stored(connection, other))
                and all(sizes.items() <= contents(number).items() for number, sizes in stored.items())
            ]
            if len(origins) != 1:
                raise DataError(
                    f"{series} holds files that {self.name} put at another address, and does not match exactly one of "
                    "its series: complete the copy, or use another workflow or stage"
                )
            connection.execute(_change(_state(connection, origins[0]).id).values(storage=series.storage))

    def seal(self, workflow: int, stage: int | None, force: bool) -> list[Series]:
        """Give out no more places in these series."""
        with self._locked(workflow) as connection:
            sealed = _series_of(connection, workflow, stage)
            for series in sealed:
                series_id = _state(connection, series).id
                ours = _places.c.series_id == series_id
                unconfirmed = sql.select(_places.c.name, sql.func.count().over()).where(ours, ~_places.c.confirmed)
                if not force and (waiting := connection.execute(unconfirmed.order_by(_places.c.name).limit(5)).all()):
                    raise CmspopError(
                        f"{series} still waits for {waiting[0][1]:,} of its files, such as "
                        f"{', '.join(row.name for row in waiting)}: put them again, or give them up with --force"
                    )
                connection.execute(_change(series_id).values(finished=True))
        return sealed


def _name_is_reserved(file: LocalFile, where: str) -> DataError:
    return DataError(
        f"{file.path}: the name {file.name} is reserved in {where} for other content, whose put did not finish "
        "or is still running: put that content again, or rename the file"
    )


def _lock_key(subject: object) -> sql.ColumnElement[int]:
    return sql.cast(zlib.crc32(f"cmspop {subject}".encode()), sql.BigInteger)


def _state(connection: sql.Connection, series: Series) -> Any:
    return connection.execute(_series.select().filter_by(**asdict(series))).first()


def _series_of(connection: sql.Connection, workflow: int, stage: int | None) -> list[Series]:
    rows = connection.execute(_series.select().filter_by(workflow=workflow).order_by(_series.c.id))
    return [Series(r.storage, r.prefix, workflow, r.stage, r.pattern) for r in rows if stage in (None, r.stage)]


def _stored(connection: sql.Connection, series: Series) -> dict[int, dict[str, int]]:
    found: dict[int, dict[str, int]] = {}
    ours = _places.select().where(_places.c.series_id == _state(connection, series).id, _places.c.confirmed)
    for row in connection.execute(ours):
        found.setdefault(row.number, {})[row.name] = row.size
    return found


def _in_batches(names: list[str]) -> Iterator[list[str]]:
    """Databases limit the number of values in a statement."""
    return (names[start : start + 1000] for start in range(0, len(names), 1000))


def _change(series_id: int) -> sql.Update:
    return _series.update().where(_series.c.id == series_id)


def _named(series_id: int, names: Sequence[str]) -> sql.ColumnElement[bool]:
    return _places.c.name.in_(names) & (_places.c.series_id == series_id)
