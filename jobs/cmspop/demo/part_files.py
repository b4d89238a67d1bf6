"""Folders of part files, in the formats of MONIT and Sqoop."""

import csv
import gzip
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import fastavro

PARTS = 2


def _parts(folder: Path, name: str, rows: Iterable[Any]) -> Iterable[tuple[Path, list[Any]]]:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "_SUCCESS").touch()
    everything = list(rows)
    return [(folder / name.format(part), everything[part::PARTS]) for part in range(PARTS)]


def write_monit(folder: Path, payloads: Iterable[object]) -> None:
    for path, part in _parts(folder, "part-{:05}.json.gz", payloads):
        with gzip.open(path, "wt", compresslevel=1) as file:
            for number, data in enumerate(part):
                metadata = {"type_prefix": "raw", "_id": f"{path.name}-{number}"}
                file.write(json.dumps({"data": data, "metadata": metadata}) + "\n")


def write_avro(folder: Path, types: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
    fields = [{"name": name, "type": ["null", kind]} for name, kind in types.items()]
    for path, part in _parts(folder, "part-m-{:05}.avro", rows):
        with path.open("wb") as file:
            records = (dict(zip(types, row, strict=True)) for row in part)
            fastavro.writer(file, {"type": "record", "name": "QueryResult", "fields": fields}, records, codec="snappy")


def write_csv(folder: Path, width: int, rows: Iterable[Mapping[int, object]], gzipped: bool = False) -> None:
    """Each row gives its values by position. The rest are null."""
    for path, part in _parts(folder, "part-m-{:05}" + ".gz" * gzipped, rows):
        with gzip.open(path, "wt", newline="") if gzipped else path.open("w", newline="") as file:
            writer = csv.writer(file, escapechar="\\", doublequote=False, lineterminator="\n")
            writer.writerows(["null" if row.get(n) is None else row[n] for n in range(width)] for row in part)
