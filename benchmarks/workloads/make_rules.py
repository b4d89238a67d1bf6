"""Rucio's rules and locks for make_present's day: one rule for each dataset and element, or for each of its blocks."""

import polars as pl

from benchmarks.workloads.make_archive import PARTS

_ID = "unhex(md5(rule))"


def write_rules(db, dump):
    """One rule in a thousand has the grouping NONE. `dump/all_grouped` has `dataset_locks` as it would be with none."""
    db.execute("""
        CREATE TABLE locked AS SELECT b, rse, rse || if(dataset_of(b) % 5 = 0, 'b' || b, 'd' || dataset_of(b)) AS rule
        FROM holdings JOIN rses USING (s);
        CREATE TABLE block_sizes AS SELECT f // 16 AS b, sum(pick(f, 'size', 4000000000)) AS size FROM files GROUP BY 1
    """)
    lock = f"'cms' AS SCOPE, unhex(md5(rse)) AS RSE_ID, {_ID} AS RULE_ID, 'transfer_ops' AS ACCOUNT, 'O' AS STATE"
    of_blocks = f"""SELECT {lock}, block(b) AS NAME, size::VARCHAR AS BYTES, '16' AS LENGTH
        FROM locked JOIN block_sizes USING (b) WHERE b % {PARTS} = $part"""
    tables = {
        "rules": f"""SELECT {_ID} AS ID, 'account' || pick(rule, 'a', 300) AS ACCOUNT, block(min(b)) AS NAME,
            'Production Output' AS ACTIVITY, '0' AS LOCKED, (16 * count(*))::VARCHAR AS LOCKS_OK_CNT,
            1700000000000 AS CREATED_AT, NULL::BIGINT AS EXPIRES_AT
            FROM locked WHERE pick(rule, 'part', {PARTS}) = $part GROUP BY rule""",
        "all_grouped": of_blocks,
        "dataset_locks": f"{of_blocks} AND pick(rule, 'none', 1000) > 0",
        "locks": f"""SELECT {lock}, lfn(f) AS NAME, pick(f, 'size', 4000000000)::VARCHAR AS BYTES
            FROM files JOIN locked ON b = f // 16 WHERE b % {PARTS} = $part ORDER BY NAME""",
    }
    for table, query in tables.items():
        (dump / table).mkdir()
        for part in range(PARTS):
            blocks = pl.concat(db.sql(query, params={"part": part}).pl().iter_slices(300), rechunk=False)
            blocks.write_avro(dump / table / f"part-m-{part:05}.avro", "snappy", table)
