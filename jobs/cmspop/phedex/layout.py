"""What a day's folder of the replica summary holds beside its CSV."""

ON_TAPE = "_on_tape.parquet"  # dataset: those of the day's datasets that have a complete copy on tape.
