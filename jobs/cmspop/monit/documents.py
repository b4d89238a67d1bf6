"""What every MONIT document has, whatever its kind."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import xxhash

from cmspop.settings.credentials import Destination

Row = dict[str, Any]  # It has a `timestamp`: its day's 00:00 UTC, in milliseconds.


def documents(rows: Iterable[Row], identity: Sequence[str], destination: Destination, revision: int) -> Iterator[bytes]:
    """`identity` names the fields that tell a row from the others of its day."""
    for row in rows:
        key = msgspec.json.encode([row["timestamp"], *(row[name] for name in identity)])
        metadata = {
            "producer": destination.producer,
            "type": destination.type,
            "timestamp": row["timestamp"],
            "_id": xxhash.xxh3_128_hexdigest(key),
        }
        yield msgspec.json.encode(
            row | {"rec_tsmp": int(time.time()) * 1000, "revision": revision, "metadata": metadata}
        )
