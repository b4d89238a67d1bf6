"""What a day's folder of the daily table holds, for those who read it."""

COLUMNS = (
    "site_name",
    "dataset_name",
    "nacc",
    "distinct_users",
    "stream",
    "timestamp",
    "site_tier",
    "cpu_time",
    "primds",
    "procds",
    "tier",
)
READS = "_reads.parquet"  # stream, dataset, accesses: unlike the table's EOS rows, these add up within a stream.
