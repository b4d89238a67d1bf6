"""A file's format, told by its suffix as Hadoop does."""

from pathlib import PurePosixPath

AVRO = ".avro"
CODECS = {".gz": "gzip", ".bz2": "bzip2", ".zst": "zstd", ".deflate": "deflate"}
UNREAD_FORMATS = {
    ".snappy": "Hadoop's Snappy",
    ".lz4": "LZ4",
    ".lzo": "LZO",
    ".lzo_deflate": "LZO",
    ".br": "Brotli",
    ".xz": "xz",
    ".zip": "Zip",
    ".tar": "tar",
    ".tgz": "tar",
    ".parquet": "Parquet",
    ".orc": "ORC",
    ".seq": "SequenceFile",
}


def suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def is_plain(path: str) -> bool:
    """Plain text. A file of any other format has a header, even if it holds no record."""
    return suffix(path) not in (AVRO, *CODECS, *UNREAD_FORMATS)


def is_splittable(path: str) -> bool:
    return is_plain(path) or suffix(path) == AVRO


def without_codec(path: str) -> str:
    return path.rpartition(".")[0] if suffix(path) in CODECS else path
