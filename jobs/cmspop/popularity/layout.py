"""What a day's folder of the daily table holds, for those who read it."""

import re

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

# stream, site (null for EOS), dataset, users (a list of keyed hashes). Only its owner can read it. The dot keeps it out
# of the summary, so a day that somebody else has copied, or whose hashes were deleted, is still whole.
PEOPLE_PATTERN = re.compile(r"\.people\.v1\.(?P<key_id>[0-9a-f]{12})\.parquet")


def people_file(key_id: str) -> str:
    return f".people.v1.{key_id}.parquet"
