"""Time `cmspop merge-phedex` against the same merge as one bare DuckDB query.

    python -m benchmarks.yearly_merge WORKDIR [--replicas 100000] [--rounds 3]

The default is 26 million rows and needs 8 GB of disk; `--replicas 1000000` needs 80 GB. Each figure is the median of
the rounds, and every answer is compared byte for byte with the workload's.
"""

import gzip
import os
import shutil
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from statistics import median

from benchmarks.timing import command_line, timed
from benchmarks.workloads.make_year import DAYS, answer, make_year
from cmspop.commands.common import print_table
from tests.support.commands import BIN

PEER = "bare DuckDB query"
TARGETS = {"first merge": 1.4, "next night": 0.7, "an old day rewritten": 0.7}


def fetch(root, day):
    return timed(BIN / "cmspop", "fetch-phedex", "--root", root, "--idir", root / "local", "--date", day)


def merge(root, days):
    output, dates = root / "merged.csv.gz", f"{days[0]}-{days[-1]}"
    cost = timed(BIN / "cmspop", "merge-phedex", "--idir", root / "local", "--dates", dates, "--fout", output)
    assert gzip.decompress(output.read_bytes()) == answer(root, days).read_bytes()
    return cost


def peer(root):
    cost = timed(sys.executable, "-m", "benchmarks.peers.merge_duckdb", root, root / "peer.csv")
    assert (root / "peer.csv").read_bytes() == answer(root, DAYS[:-1]).read_bytes()
    return cost


def main(root, replicas, rounds):
    with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts at its parent's.
        apart.submit(make_year, root, replicas).result()
    costs = defaultdict(list, {"first fetch": [fetch(root, DAYS[-2])], "next fetch": [fetch(root, DAYS[-1])]})
    os.sync()
    for _ in range(rounds):
        shutil.rmtree(root / "local/.history", ignore_errors=True)
        costs[PEER].append(peer(root))
        costs["first merge"].append(merge(root, DAYS[:-1]))
        costs["next night"].append(merge(root, DAYS[1:]))
        (root / f"local/{DAYS[100]:%Y%m%d}/part-00000.csv").touch()
        costs["an old day rewritten"].append(merge(root, DAYS[1:]))
    medians = {name: [median(column) for column in zip(*runs, strict=True)] for name, runs in costs.items()}
    rows = [
        (name, round(seconds, 2), round(cpu, 2), round(peak), round(seconds / medians[PEER][0], 2), TARGETS.get(name))
        for name, (seconds, cpu, peak) in medians.items()
    ]
    print_table(["run", "seconds", "CPU seconds", "peak MB", "times the query", "target"], rows)


if __name__ == "__main__":
    with command_line(__doc__, replicas=100_000, rounds=3) as (folder, options):
        main(folder, **options)
