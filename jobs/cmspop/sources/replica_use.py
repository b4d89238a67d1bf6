"""What became of a row of the replica catalogue. It stands apart so that `status` need not import Polars."""

from typing import Literal

ReplicaUse = Literal["used", "not_available", "not_production", "unknown_to_dbs"]
