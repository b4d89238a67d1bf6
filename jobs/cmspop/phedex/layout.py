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

# Only where the day's dump of Rucio has the tables. They name accounts, so they are never sent or exported.
# rule (its row's number), id, account, activity, comment, subscription, locked, has_child, created, expires,
# all_locks_found (false: the rule may lock more than its holdings say).
RULES = "_rules.parquet"
# dataset, node, rules, bytes: the part of a copy that exactly these rules lock. The holdings of a copy on disk add up
# to its locked bytes. One with no rules stands for locks that could not be explained.
HOLDINGS = "_holdings.parquet"
USAGE = "_usage.parquet"  # node, capacity, used.
