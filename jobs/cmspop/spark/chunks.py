"""Cutting files into chunks of whole records, so that memory use does not depend on a file's size."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, BinaryIO

import fastavro
import polars as pl
import pyarrow as pa
from isal import igzip, isal_zlib

from cmspop.archive.formats import AVRO, CODECS, UNREAD_FORMATS, is_plain, suffix
from cmspop.errors import DataError
from cmspop.storage import Storage

CHUNK_BYTES = 12 << 20
LONGEST_RECORD = 64 << 20
AVRO_SYNC_BYTES = 16
_AVRO_MAGIC = b"Obj\x01"
_AVRO_METADATA = {"type": "map", "values": "bytes"}
_ARROW_CODECS = {"bzip2": "bz2", "zstd": "zstd", "deflate": "gzip"}  # Arrow's gzip reads zlib's framing too.
_LONGEST_CSV_FIELD = 1 << 16  # Oracle's longest is 4,000 characters.
# After a newline inside a quoted field, the next quote closes that field, and so ends it.
_REST_OF_QUOTED_FIELD = re.compile(rb'(?:[^"\\]++|\\.|"")*+"[,\r\n]', re.DOTALL)

_FindEnd = Callable[[bytes, bool], int | None]  # Given some bytes, and whether they are the file's last.


@dataclass(frozen=True)
class Piece:
    """The records of a file that begin in a range of its bytes."""

    path: str
    size: int
    start: int
    end: int


@dataclass(frozen=True)
class Chunk:
    """Whole records, decompressed: lines of text, or Avro's records with no blocks around them."""

    path: str
    position: int
    content: bytes
    avro_schema: Any = None
    avro_records: int = 0

    @property
    def is_avro(self) -> bool:
        return self.avro_schema is not None

    @cached_property
    def lines(self) -> list[bytes]:
        """Without the blank ones. Each ends in a newline."""
        if self.is_avro:
            raise DataError(f"{self.path} is Avro, where JSON lines are expected")
        lines = [line for line in io.BytesIO(self.content.removeprefix(codecs.BOM_UTF8)) if not line.isspace()]
        if lines and not lines[-1].endswith(b"\n"):
            lines[-1] += b"\n"
        return lines


def read_chunks(storage: Storage, piece: Piece) -> Iterator[Chunk]:
    kind = suffix(piece.path)
    if name := UNREAD_FORMATS.get(kind):
        raise DataError(
            f"{piece.path} is in the format {name}, which cmspop does not read: "
            f"write it again as plain text or Avro, or with one of {', '.join(CODECS.values())}"
        )
    if not piece.size and not is_plain(piece.path):
        raise DataError(f"{piece.path} is truncated: it has 0 bytes, and not even a header")
    with storage.open_file(piece.path) as file:
        if file.seek(0, io.SEEK_END) != piece.size:
            raise OSError(f"{piece.path} changed while it was being read")
        file.seek(0)
        if kind in CODECS:
            yield from _compressed_chunks(file, piece.path, CODECS[kind])
        elif kind == AVRO:
            yield from _avro_chunks(file, piece)
        else:
            ranges = _ranges(file, piece, 0, b"\n", _end_of_line, CHUNK_BYTES)
            yield from (Chunk(piece.path, start, content) for start, content in ranges)


@contextmanager
def decoding_avro(path: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (Exception, pl.exceptions.PanicException):  # Damage shows as almost any error, in either library.
        raise DataError(f"{path} is corrupt: its Avro blocks do not decode") from None


def _compressed_chunks(file: BinaryIO, path: str, codec: str) -> Iterator[Chunk]:
    truncated = DataError(f"{path} is truncated: the {codec} stream breaks off")
    corrupt = DataError(f"{path} is corrupt: it does not decompress as {codec}")
    try:
        is_gzip = codec == "gzip"
        with igzip.IGzipFile(fileobj=file) if is_gzip else pa.CompressedInputStream(file, _ARROW_CODECS[codec]) as text:
            position, begun = 0, b""
            while (body := text.read(CHUNK_BYTES)) or begun:
                ahead, end = _read_to_record_end(text, path, _end_of_line)
                end = end or len(ahead)  # The stream is whole, so its last line needs no newline.
                yield Chunk(path, position, content := b"".join([begun, body, ahead[:end]]))
                position, begun = position + len(content), ahead[end:]
    except EOFError:
        raise truncated from None
    except (igzip.BadGzipFile, isal_zlib.error):
        raise corrupt from None
    except OSError as error:  # Arrow raises the same class for damage as for a failed read.
        if str(error) == "Truncated compressed stream":
            raise truncated from None
        if re.match("(?:ZSTD|bz2|zlib) (?:decompress|inflate) failed", str(error)):
            raise corrupt from None
        raise


def _avro_chunks(file: BinaryIO, piece: Piece) -> Iterator[Chunk]:
    header = _avro_header(file, piece.path)
    sync = header[-AVRO_SYNC_BYTES:]
    # Blocks are compressed, and grow several times over when they are read.
    for start, blocks in _ranges(file, piece, len(header), sync, partial(_end_of_block, sync), CHUNK_BYTES // 3):
        with decoding_avro(piece.path):
            reader: Any = fastavro.block_reader(io.BytesIO(packed := header + blocks))
            bodies, count = [], 0
            for block in reader:
                bodies.append(block.bytes_.getvalue())
                count += block.num_records
                end = block.offset + block.size - AVRO_SYNC_BYTES
                if reader.codec == "snappy" and isal_zlib.crc32(bodies[-1]).to_bytes(4) != packed[end - 4 : end]:
                    raise ValueError("checksum")
            if not 0 <= count <= sum(map(len, bodies)):
                raise ValueError("count")
        yield Chunk(piece.path, start, b"".join(bodies), reader.writer_schema, count)


def _avro_header(file: BinaryIO, path: str) -> bytes:
    start = io.BytesIO(file.read(1 << 20))
    try:
        if start.read(len(_AVRO_MAGIC)) == _AVRO_MAGIC:
            fastavro.schemaless_reader(start, _AVRO_METADATA, None)
            if len(start.read(AVRO_SYNC_BYTES)) == AVRO_SYNC_BYTES:
                return start.getvalue()[: start.tell()]
    except (EOFError, IndexError, OverflowError, ValueError):
        pass
    raise DataError(f"{path} is corrupt: it has no Avro header")


def _ranges(
    file: BinaryIO, piece: Piece, first_record: int, terminator: bytes, find_end: _FindEnd, step: int
) -> Iterator[tuple[int, bytes]]:
    """Where a record ends depends only on the bytes that follow, so neighbouring pieces agree on it."""

    def next_record(position: int) -> int:
        if position <= first_record:
            return first_record
        origin = file.seek(position - len(terminator))
        if (end := _read_to_record_end(file, piece.path, find_end)[1]) is None:
            raise DataError(f"{piece.path} is truncated or corrupt: its last record breaks off")
        return origin + end

    start = next_record(piece.start)
    while start < piece.end:
        end = next_record(min(start + step, piece.end))
        file.seek(start)
        yield start, file.read(end - start)
        start = end


def _read_to_record_end(file: Any, path: str, find_end: _FindEnd) -> tuple[bytes, int | None]:
    """The bytes that were read, and where the first record ends among them. None if the file ends first."""
    ahead = b""
    while len(ahead) < LONGEST_RECORD:
        ahead += (more := file.read(max(2 * _LONGEST_CSV_FIELD, len(ahead))))
        if (end := find_end(ahead, not more)) or not more:
            return ahead, end
    raise DataError(f"{path} is corrupt: a record is longer than the limit of {LONGEST_RECORD >> 20} MB")


def _end_of_line(text: bytes, is_last: bool) -> int | None:
    """Past the first newline that cannot be inside a quoted field of CSV."""
    end = 0
    while (end := text.find(b"\n", end) + 1) and (is_last or end + _LONGEST_CSV_FIELD <= len(text)):
        if not _REST_OF_QUOTED_FIELD.match(text, end, end + _LONGEST_CSV_FIELD):
            return end
    return None


def _end_of_block(sync: bytes, content: bytes, is_last: bool) -> int | None:
    return found + len(sync) if (found := content.find(sync)) >= 0 else None
