"""Cutting files into chunks of whole records, so that memory use does not depend on a file's size."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import fastavro
from isal import igzip, isal_zlib

from cmspop.errors import DataError
from cmspop.storage import Storage

CHUNK_BYTES = 12 << 20
LONGEST_RECORD = 64 << 20
_AVRO_MAGIC = b"Obj\x01"
_AVRO_METADATA = {"type": "map", "values": "bytes"}
AVRO_SYNC_BYTES = 16


@dataclass(frozen=True)
class Piece:
    """The records of a file that begin in a range of its bytes."""

    path: str
    size: int
    start: int
    end: int


@dataclass(frozen=True)
class Chunk:
    """Whole lines, or whole Avro blocks behind their file's header."""

    path: str
    position: int
    content: bytes

    @property
    def is_avro(self) -> bool:
        return self.path.endswith(".avro")


def is_splittable(path: str) -> bool:
    return not path.endswith((".gz", ".parquet"))


def read_chunks(storage: Storage, piece: Piece) -> Iterator[Chunk]:
    with storage.open_file(piece.path) as file:
        if file.seek(0, io.SEEK_END) != piece.size:
            raise OSError(f"{piece.path} changed while it was being read")
        file.seek(0)
        if piece.path.endswith(".parquet"):  # Our own intermediate results, which are written small.
            yield Chunk(piece.path, 0, file.read())
        elif piece.path.endswith(".gz"):
            yield from _gzip_chunks(file, piece.path)
        elif piece.path.endswith(".avro"):
            header = _avro_header(file, piece.path)
            yield from _range_chunks(file, piece, header, header[-AVRO_SYNC_BYTES:])
        else:
            yield from _range_chunks(file, piece, b"", b"\n")


def _gzip_chunks(file: BinaryIO, path: str) -> Iterator[Chunk]:
    try:
        with igzip.IGzipFile(fileobj=file) as text:
            while content := text.read(CHUNK_BYTES):
                if len(rest := text.readline(LONGEST_RECORD)) == LONGEST_RECORD:
                    raise _too_long(path)
                yield Chunk(path, text.tell(), content + rest)
    except EOFError:
        raise DataError(f"{path} is truncated: the gzip stream breaks off") from None
    except (igzip.BadGzipFile, isal_zlib.error):
        raise DataError(f"{path} is corrupt: it does not decompress as gzip") from None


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


def _range_chunks(file: BinaryIO, piece: Piece, header: bytes, terminator: bytes) -> Iterator[Chunk]:
    def next_record(position: int) -> int:
        if position <= len(header):
            return len(header)
        window = 1 << 16
        while window <= LONGEST_RECORD:
            origin = file.seek(position - len(terminator))
            if (found := file.read(window).find(terminator)) >= 0:
                return origin + found + len(terminator)
            if origin + window >= piece.size:
                raise DataError(f"{piece.path} is truncated or corrupt: its last record breaks off")
            window *= 4
        raise _too_long(piece.path)

    # Avro blocks are compressed, and grow several times over when they are read.
    step = CHUNK_BYTES // 3 if header else CHUNK_BYTES
    start = next_record(piece.start)
    while start < piece.end:
        end = next_record(min(start + step, piece.end))
        file.seek(start)
        yield Chunk(piece.path, start, header + file.read(end - start))
        start = end


def _too_long(path: str) -> DataError:
    return DataError(f"{path} is corrupt: a record is longer than the limit of {LONGEST_RECORD >> 20} MB")
