"""The yearly merge of 2017 as one bare DuckDB query: no same-day sums, no group folding, no checks.

python -m benchmarks.peers.merge_duckdb ROOT OUT.csv
"""

import sys

import duckdb

if __name__ == "__main__":
    root, out = sys.argv[1:]
    duckdb.execute(f"""
        SET enable_progress_bar = false;
        COPY (
            SELECT site, dataset, rdate, coalesce(gid, -1) AS gid, min(date) AS min_date, max(date) AS max_date,
                sum(size) // count(*) AS ave_size, max(size) AS max_size, count(*) AS days
            FROM read_csv('{root}/cms/phedex/2017/*/*/part-*', header=false, auto_detect=false,
                columns={{date: 'INT', site: 'VARCHAR', dataset: 'VARCHAR', size: 'BIGINT', rdate: 'INT', gid: 'INT'}})
            GROUP BY ALL ORDER BY 1, 2, 3
        ) TO '{out}'
    """)
