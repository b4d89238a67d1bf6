"""Rucio's rules and locks for make_present's day: one rule for each dataset and element, or for each of its blocks."""

from benchmarks.workloads.make_archive import PARTS, write_avro_part

LOCK = "'cms' AS SCOPE, RSE_ID, RULE_ID, 'transfer_ops' AS ACCOUNT, 'O' AS STATE"


def write_rules(db, dump):
    """One rule in a thousand has the grouping NONE, and so no row in `dataset_locks`. Defines the table `locked`."""
    db.execute("""CREATE TABLE locked AS SELECT b, rse, RSE_ID,
        unhex(md5(rse || if(dataset_of(b) % 5 = 0, 'b' || b, 'd' || dataset_of(b)))) AS RULE_ID FROM held""")
    tables = {
        "rules": f"""SELECT RULE_ID AS ID, 'account' || pick(ID, 'a', 300) AS ACCOUNT, block(min(b)) AS NAME,
            'Production Output' AS ACTIVITY, '0' AS LOCKED, (16 * count(*))::VARCHAR AS LOCKS_OK_CNT,
            1700000000000 AS CREATED_AT, NULL::BIGINT AS EXPIRES_AT
            FROM locked WHERE pick(RULE_ID, 'part', {PARTS}) = $part GROUP BY RULE_ID""",
        "dataset_locks": f"""SELECT {LOCK}, block(b) AS NAME, size::VARCHAR AS BYTES, '16' AS LENGTH
            FROM locked JOIN block_sizes USING (b) WHERE b % {PARTS} = $part AND pick(RULE_ID, 'none', 1000) > 0
            ORDER BY NAME""",
    }
    for table, query in tables.items():
        for part in range(PARTS):
            write_avro_part(db.sql(query, params={"part": part}).pl(), dump / table / f"part-m-{part:05}.avro")
