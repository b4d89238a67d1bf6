"""What a day's folder of the replica summary holds beside its CSV."""

ON_TAPE = "_on_tape.parquet"  # dataset: those of the day's datasets that have a complete copy on tape.
COPIES = "_copies.parquet"  # A row for each dataset and node that has any of it, tape too.
COPIES_COLUMNS = (
    "dataset",
    "node",
    "on_disk",
    "bytes",
    "complete",
    "since",
    "newest",
    "accessed",
    "catalogued",
    "locked_bytes",
    "locks",
)
