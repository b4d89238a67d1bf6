"""366 days of replica summaries, with the right yearly merges beside them.

Days go to ROOT/cms/phedex/YYYY/MM/DD, 2017-01-01 to 2018-01-01. The answers, ROOT/expected_FIRST_LAST.csv, are those
of 2017 and of one night later. They come from the rule that made the rows, and not from the files.
"""

from datetime import date, timedelta

import duckdb

DAYS = [date(2017, 1, 1) + timedelta(n) for n in range(366)]


def answer(root, days):
    return root / f"expected_{days[0]:%Y%m%d}_{days[-1]:%Y%m%d}.csv"


def make_year(root, replicas):
    """100,000 replicas give 26 million rows in 3.7 GB."""
    db = duckdb.connect()
    db.execute(f"""
        SET enable_progress_bar = false;
        CREATE MACRO pick(i, salt, n) AS (hash(i, salt, 1) % n::UBIGINT)::BIGINT;
        CREATE MACRO stamp(n) AS strftime(DATE '{DAYS[0]}' + n::INT, '%Y%m%d');
        CREATE MACRO site(r) AS 'T2_XX_Lab' || (r // 3 + r % 3 * 7) % 60;
        CREATE MACRO dataset(r) AS '/Process' || r // 3
            || '_TuneCUETP8M1_13TeV-pythia8/RunIISummer16MiniAODv2-80X_mcRun2_asymptotic_v6-v1/MINIAODSIM';
        CREATE TABLE replicas AS SELECT range AS r, pick(r, 'born', 1000) - 700 AS born,
            born + 200 + pick(r, 'life', 1500) AS gone, [-1, 18, 42][pick(r, 'group', 3) + 1] AS gid
        FROM range({replicas});
        -- A replica grows for its first ten days, and is now and then absent from a snapshot.
        CREATE VIEW present AS SELECT r, born, gid, range AS n,
            (1 + pick(r, 'size', 1000000000000)) * least(n - born + 1, 10) AS size
        FROM replicas, range({len(DAYS)}) WHERE n BETWEEN born AND gone AND pick(r * 400 + n, 'gap', 500) > 0;
    """)
    for n, day in enumerate(DAYS):
        folder = root / f"cms/phedex/{day:%Y/%m/%d}"
        folder.mkdir(parents=True, exist_ok=True)
        for part in range(2):
            db.sql(f"""
                SELECT stamp(n), site(r), dataset(r), size, stamp(born), nullif(gid, -1)
                FROM present WHERE n = {n} AND r % 2 = {part}
            """).to_csv(str(folder / f"part-{part:05}.csv"), header=False)
        (folder / "_SUCCESS").touch()
    for first, days in enumerate([DAYS[:-1], DAYS[1:]]):
        db.sql(f"""
            SELECT site(r) AS site, dataset(r) AS dataset, stamp(born) AS rdate, gid,
                stamp(min(n)) AS min_date, stamp(max(n)) AS max_date,
                sum(size) // count(*) AS ave_size, max(size) AS max_size, count(*) AS days
            FROM present WHERE n BETWEEN {first} AND {first + len(days) - 1} GROUP BY r, born, gid ORDER BY 1, 2, 3
        """).to_csv(str(answer(root, days)), header=True)
