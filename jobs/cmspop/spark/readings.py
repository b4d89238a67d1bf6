"""What tasks saw of each file that they read, and the checks that need all files of a folder at once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl
import xxhash
from isal import isal_zlib

from cmspop.errors import DataError
from cmspop.spark.chunks import Chunk

UNREADABLE_SHARE = 0.01
NOT_RECORDS = "are not valid records"  # How the reason begins for lines that do not parse.


class TwinsError(DataError):
    """Some files of a scan hold the same records as another."""

    def __init__(self, original: str, copies: dict[str, int]) -> None:
        """`copies` has each copy's path and its number of records. `original` is what the first one repeats."""
        first, *others = copies
        more = f". Further files that repeat another: {len(others):,}" if others else ""
        super().__init__(f"{original} and {first} hold the same records: remove one of them{more}", first)
        self.copies = copies


@dataclass
class Reading:
    """Of one piece of a file. Its fingerprint does not depend on the file's codec, or on where it was cut."""

    scan: str
    path: str
    start: int = 0
    records: int = 0
    not_reads: int = 0
    unreadable: Counter[str] = field(default_factory=Counter)  # By reason.
    length: int = 0  # With `crc`, the fingerprint of a file that Sqoop wrote.
    crc: int = 0
    line_hashes: int = 0  # The fingerprint of JSON lines. It is a sum, because a second compaction reorders them.

    def add_chunk(self, chunk: Chunk, is_csv: bool) -> None:
        if is_csv or chunk.is_avro:
            self.length += len(chunk.content)
            self.crc = isal_zlib.crc32(chunk.content, self.crc)
        else:
            self.line_hashes += sum(map(xxhash.xxh3_64_intdigest, chunk.lines))

    def add_outcomes(self, rows: pl.DataFrame) -> None:
        records, outcome = pl.col("records"), pl.col("outcome")
        self.records += int(rows["records"].sum())
        for kind, note, count in rows.drop_nulls("outcome").group_by(outcome, "note").agg(records.sum()).rows():
            if kind == "unreadable":
                self.unreadable[note] += count
            elif kind == "not_a_read":
                self.not_reads += count

    def extend(self, following: "Reading") -> None:
        self.records += following.records
        self.not_reads += following.not_reads
        self.unreadable += following.unreadable
        self.length += following.length
        self.crc = isal_zlib.crc32_combine(self.crc, following.crc, following.length)
        self.line_hashes += following.line_hashes


def find_damage(readings: Iterable[Reading]) -> Iterator[DataError]:
    scans: defaultdict[str, dict[str, Reading]] = defaultdict(dict)
    # A scan that feeds a job by two ways is reported twice.
    for (scan, path, _), piece in sorted({(each.scan, each.path, each.start): each for each in readings}.items()):
        scans[scan].setdefault(path, Reading(scan, path)).extend(piece)
    for files in scans.values():
        yield from _twins(files.values())
        yield from _unreadable(list(files.values()))


def _twins(files: Iterable[Reading]) -> Iterator[DataError]:
    seen: dict[tuple[int, int, int], str] = {}
    twins = []
    for file in files:
        fingerprint = (file.length, file.crc, file.line_hashes)
        if any(fingerprint) and (original := seen.setdefault(fingerprint, file.path)) != file.path:
            twins.append((original, file))
    if twins:
        yield TwinsError(twins[0][0], {copy.path: copy.records for _, copy in twins})


def _unreadable(files: list[Reading]) -> Iterator[DataError]:
    def failure(file: Reading, among: str) -> DataError:
        [(reason, count)] = file.unreadable.most_common(1)
        return DataError(f"{among}; {count:,} of them {reason}", file.path)

    unreadable = sum(file.unreadable.total() for file in files)
    if unreadable > UNREADABLE_SHARE * (possible := sum(file.records - file.not_reads for file in files)):
        worst = max(files, key=lambda file: file.unreadable.total())
        yield failure(worst, f"{unreadable:,} of {possible:,} possible reads are unreadable, more than 1%")
        return
    for file in files:
        # One record that parses and lacks a field says nothing about its file, however small that is.
        is_one_odd_record = file.records == 1 and not any(note.startswith(NOT_RECORDS) for note in file.unreadable)
        if (count := file.unreadable.total()) > file.records / 2 and not is_one_odd_record:
            yield failure(file, f"{count:,} of one file's {file.records:,} records are unreadable, more than half")
