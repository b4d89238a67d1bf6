"""What a day's folder of the replica summary holds beside its CSV."""

ON_TAPE = "_on_tape.parquet"  # dataset: those of the day's datasets that have a complete copy on tape.
# For each dataset and node, tape too: dataset, node, on_disk, bytes, complete, since, newest, accessed, catalogued,
# locked_bytes, locks.
COPIES = "_copies.parquet"
