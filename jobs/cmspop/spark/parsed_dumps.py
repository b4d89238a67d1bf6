"""What was parsed of a dump, kept as Parquet for the other DAGs, for reruns and for other days.

An entry is a folder, `KIND-DIGEST`. It is written under a hidden name and renamed once it is whole, and never changed.
So the worst that a second writer, a kill or a deletion can cost is work.
"""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
import xxhash

from cmspop.archive.folders import Inputs
from cmspop.errors import DataError, LostWorkError, describe_error
from cmspop.spark.context import Spark
from cmspop.spark.frames import PartitionedFrame, combine
from cmspop.spark.output import as_parquet
from cmspop.spark.tasks import in_tasks, results
from cmspop.storage import Storage, records
from cmspop.storage.locks import is_abandoned, owner_stamp
from cmspop.storage.publishing import ABANDONED_AFTER_SECONDS

log = logging.getLogger(__name__)
LONGEST_WAIT_SECONDS = 15 * 60  # The other run may be dead on another host, or be waiting for our executors.
IN_USE_SECONDS = 3600
_MANIFEST, _USED = "_manifest.json", "_used"
Facts = dict[str, Any]  # What the driver learnt while parsing, as JSON can hold it.


class _Table(msgspec.Struct):
    key: str | None
    buckets: list[list[str]]  # The names of each bucket's files. A name ends in the checksum of its file.


class _Manifest(records.Record, kw_only=True):
    tables: dict[str, _Table]
    facts: Facts


@dataclass
class ParsedDump:
    spark: Spark
    schemas: Mapping[str, pl.Schema]
    folder: str | None  # None if it cannot be kept. Its tables then last as long as the Spark application.
    tables: dict[str, PartitionedFrame] = field(default_factory=dict)
    facts: Facts = field(default_factory=dict)
    _stored: dict[str, _Table] = field(default_factory=dict)

    def add(self, name: str, transform: Callable[..., pl.DataFrame], *inputs: PartitionedFrame) -> PartitionedFrame:
        """Make a table as `combine` would. Its rows stay in their buckets."""
        schema, storage, folder = self.schemas[name], self.spark.storage, self.folder
        table = combine(lambda *frames: transform(*frames).select(schema.names()).cast(schema), *inputs)
        if not folder:
            self.tables[name] = table.like(inputs[0])
            return self.tables[name]

        def write(bucket: int, frames: Iterable[pl.DataFrame]) -> Iterator[tuple[int, str]]:
            for number, rows in enumerate(frames):
                file = f"{name}-{bucket:05}-{number}.{_checksum(content := as_parquet(rows))}.parquet"
                storage.write_bytes(f"{folder}/{file}", content)
                yield bucket, file

        stored = _Table(inputs[0].key, [[] for _ in range(inputs[0].buckets)])
        for bucket, file in results(in_tasks(self.spark, table.frames, write)):
            stored.buckets[bucket].append(file)
        return self._open(name, stored)

    def _open(self, name: str, table: _Table) -> PartitionedFrame:
        read = partial(_read_bucket, self.spark.storage, self.folder, table)
        frame = PartitionedFrame(
            self.spark, read, self.schemas[name], f"{self.folder}/{name}", table.key, len(table.buckets)
        )
        self._stored[name], self.tables[name] = table, frame
        return frame


def parse_once(
    spark: Spark, kind: str, inputs: Inputs, schemas: Mapping[str, pl.Schema], parse: Callable[[ParsedDump], None]
) -> ParsedDump:
    """`parse` adds the tables of `schemas` and its facts, from `inputs` alone. It raises if they are damaged."""
    storage, home = spark.storage, spark.parsed_dumps_folder
    name = f"{kind}-{xxhash.xxh3_128_hexdigest(msgspec.json.encode([_code(), inputs], order='sorted'))}"

    def parsed(folder: str | None) -> ParsedDump:
        parse(dump := ParsedDump(spark, schemas, folder))
        return dump

    if not spark.parsed_dumps_kept:
        return spark.shared(kind, name, partial(parsed, None))
    folder, draft = f"{home}/{name}", f"{home}/.{name}-{owner_stamp()}"
    try:
        if found := _load(spark, folder, schemas):
            return found
        storage.write_bytes(f"{draft}/{_USED}", b"")
    except ConnectionError:
        raise
    except OSError as refusal:  # A trial with `--fout` may have no right to write there.
        remedy = "Name another folder in the setting `parsed_dumps_dir`"
        log.warning("The next run will parse this dump again: %s. %s", describe_error(refusal), remedy)
        return spark.shared(kind, name, partial(parsed, None))
    try:
        _wait_for_earlier_writers(storage, draft, name)
        if not (found := _load(spark, folder, schemas)):
            _prune(storage, home, kind, spark.parsed_dumps_kept - 1)
            dump = parsed(draft)
            records.save(storage, f"{draft}/{_MANIFEST}", _Manifest(tables=dump._stored, facts=dump.facts))
            with suppress(FileExistsError, FileNotFoundError):  # Another run was quicker, or the draft was deleted.
                storage.rename(draft, folder)
    finally:
        with suppress(OSError):
            storage.remove(draft)
    if not (found := found or _load(spark, folder, schemas)):
        raise LostWorkError(f"what Spark wrote to {folder} is not there: on a cluster, it must be a shared path")
    return found


def _load(spark: Spark, folder: str, schemas: Mapping[str, pl.Schema]) -> ParsedDump | None:
    """An entry that is not whole is removed."""
    if not spark.storage.is_folder(folder):
        return None
    names, manifest = {entry.name for entry in spark.storage.list_folder(folder)}, None
    with suppress(DataError):
        manifest = records.load(spark.storage, f"{folder}/{_MANIFEST}", _Manifest)
    if not manifest or not all(names.issuperset(files) for each in manifest.tables.values() for files in each.buckets):
        spark.storage.remove(folder)
        return None
    with suppress(PermissionError):  # It may be another account's.
        spark.storage.write_bytes(f"{folder}/{_USED}", b"")  # This sets the folder's time, by which it is pruned.
    dump = ParsedDump(spark, schemas, folder, facts=manifest.facts)
    for name, table in manifest.tables.items():
        dump._open(name, table)
    return dump


def _read_bucket(
    storage: Storage, folder: str | None, table: _Table, bucket: int, columns: list[str]
) -> Iterator[pl.DataFrame]:
    for name in table.buckets[bucket]:
        try:
            content = storage.read_bytes(path := f"{folder}/{name}")
        except FileNotFoundError:
            raise LostWorkError(f"{folder}/{name} was deleted while it was in use: run again") from None
        if name.split(".")[-2] != _checksum(content):
            with suppress(PermissionError):  # It may be another account's.
                storage.remove(path)  # The next attempt then makes the entry anew.
            raise LostWorkError(f"{path} is damaged: have {folder} deleted, and run again")
        yield pl.read_parquet(content, columns=columns)


def _wait_for_earlier_writers(storage: Storage, draft: str, name: str) -> None:
    """The DAGs wait for the same dumps, so they start on them together."""
    has_said = False
    while other := next(_earlier_drafts(storage, draft, name), None):
        if not has_said:
            log.warning("Waiting for another run that is parsing the same dump into %s", other)
        has_said = True
        time.sleep(0.25)


def _earlier_drafts(storage: Storage, draft: str, name: str) -> Iterator[str]:
    for entry in storage.list_folder(draft.rpartition("/")[0]):
        is_earlier = entry.name.startswith(f".{name}-") and entry.path < draft
        if is_earlier and not is_abandoned(entry.name, LONGEST_WAIT_SECONDS):
            yield entry.path


def _prune(storage: Storage, home: str, kind: str, kept: int) -> None:
    """Only by our own names, since a user chose the folder."""
    entries = sorted(storage.list_folder(home), key=lambda entry: -entry.modified_ms)
    own = rf"{kind}-[0-9a-f]{{32}}"
    old = [entry for entry in entries if re.fullmatch(own, entry.name)][kept:]
    unused = [entry for entry in old if time.time() - entry.modified_ms / 1000 > IN_USE_SECONDS]
    drafts = [entry for entry in entries if re.fullmatch(rf"\.{own}-\d+-\w+-\d+", entry.name)]
    for entry in [*unused, *(draft for draft in drafts if is_abandoned(draft.name, ABANDONED_AFTER_SECONDS))]:
        with suppress(PermissionError):
            storage.remove(entry.path)


def _checksum(content: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(content)


@cache
def _code() -> str:
    """What another version parsed is never used, and nobody has to remember to raise a number for that."""
    package = Path(__file__).parents[1]
    sources = sorted(file for folder in ("sources", "spark") for file in (package / folder).glob("*.py"))
    return _checksum(b"".join([pl.__version__.encode(), *(file.read_bytes() for file in sources)]))
