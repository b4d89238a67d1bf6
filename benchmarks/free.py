"""Time a plan and a replay on a year of full-size days, and what owners add to a day of `phedex`.

    python -m benchmarks.free WORKDIR [--replicas 100000] [--scale 1]

The year is that of benchmarks.reports, with five rules for each copy on its last day. The replay is of all its days
after the first 30, with windows of 7, 14 and 30 days: its cost does not depend on their lengths.
"""

import shutil
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import polars as pl

from benchmarks.reports import SITE, YEAR, complete_replica_days, make_reads
from benchmarks.spark_runs import generate
from benchmarks.timing import Cost, command_line, median_cost, timed
from benchmarks.workloads.make_present import DAY
from benchmarks.workloads.make_year import make_year
from cmspop.commands.common import print_table
from cmspop.phedex.layout import COPIES, HOLDINGS, RULES
from cmspop.phedex.pipeline import PHEDEX
from tests.reports.outputs import Outputs
from tests.support.commands import BIN
from tests.web.server import api_server

CMSPOP, BLOCK_RULES = BIN / "cmspop", 4


def add_rules(root):
    """Each copy has a rule on all of it and one on each quarter, and each dataset has a rule on tape."""
    outputs = Outputs(root)
    folder = Path(PHEDEX.folder(outputs.settings, YEAR[-1]))
    disk = pl.read_parquet(folder / COPIES)
    tape = disk.unique("dataset").with_columns(node=pl.lit("T1_XX_Lab_Tape"), on_disk=False)
    pl.concat([disk, tape]).write_parquet(folder / COPIES)

    whole, quarter, size = pl.col("copy") * (BLOCK_RULES + 1), pl.col("quarter"), pl.col("bytes")
    quarters = disk.with_row_index("copy").join(pl.DataFrame({"quarter": range(BLOCK_RULES)}), how="cross")
    share = size // BLOCK_RULES + (quarter < size % BLOCK_RULES)
    on_disk = quarters.select("dataset", "node", rules=pl.concat_list(whole, whole + quarter + 1), bytes=share)
    first = len(disk) * (BLOCK_RULES + 1)
    on_tape = tape.select("dataset", "node", rules=pl.concat_list(pl.int_range(pl.len()) + first), bytes=size)
    pl.concat([on_disk, on_tape]).cast({"rules": pl.List(pl.UInt32)}).write_parquet(
        folder / HOLDINGS, compression="lz4"
    )

    rules = pl.select(rule=pl.int_range(first + len(tape), dtype=pl.UInt32))
    rules.with_columns(
        id=pl.col("rule").cast(str).str.zfill(16).cast(pl.Binary),
        account=pl.format("account{}", pl.col("rule") % 300).cast(pl.Categorical),
        **dict.fromkeys(["activity", "comment", "subscription"], pl.lit(None, pl.Categorical)),
        locked=False,
        has_child=False,
        created=datetime.fromisoformat("2015-01-01"),
        expires=pl.lit(None, pl.Datetime),
        all_locks_found=True,
    ).write_parquet(folder / RULES, compression="lz4")
    outputs.summarise(PHEDEX, folder, YEAR[-1], len(disk), {}, taken=YEAR[-1])


def make_history(root, replicas):
    make_year(root, replicas)
    complete_replica_days(root)
    make_reads(root, replicas)
    add_rules(root)


def time_reports(root):
    where = ["--root", root, "--fout", root / "out"]
    plan = [CMSPOP, "free", SITE, "--target", "100PB", *where]
    replay = [CMSPOP, "simulate", "--date", f"{YEAR[30]}-{YEAR[-1]}", "--days", "7,14,30", *where]
    costs = {
        "free, first": timed(*plan),
        "free, warm (target: 3 s)": median_cost([timed(*plan) for _ in range(3)]),
        "cold --site with owners, warm": timed(CMSPOP, "cold", "--site", SITE, "--root", root),
        "simulate, first": timed(*replay),
        "simulate, warm (target: 30 s)": timed(*replay),
    }
    idle = pl.read_parquet(root / "truth.parquet").filter(pl.col("last_read") <= len(YEAR) - 180)
    copies = pl.read_parquet(f"{PHEDEX.folder(Outputs(root).settings, YEAR[-1])}/{COPIES}").join(
        idle, "dataset", "semi"
    )
    expected = copies.filter(pl.col("newest") < YEAR[-180], node=SITE).select("dataset", "bytes")
    assert set(pl.read_csv(root / "out/plan.csv").select("dataset", "bytes").rows()) == set(expected.rows()) != set()
    return costs


def time_pages(root):
    views = {
        "the site's page": f"site?name={SITE}",
        "the site's page, with a plan": f"site?name={SITE}&target=100PB",
        "download of the plan": f"plan.zip?name={SITE}&target=100PB",
        "owners by account": "owners?by=account",
        "replay": f"replay?first={YEAR[30]}&last={YEAR[-1]}&days=7,14,30",
    }
    with api_server(root, {"root": root}) as server, server.client() as client:
        client.get("cmspop/scrutiny").raise_for_status()  # Loads the plugin's modules.
        for name, path in views.items():
            answers = [client.get(f"cmspop/{path}").raise_for_status() for _ in range(3)]
            assert b"no cold list" not in answers[-1].content, name
            yield f"web: {name}", Cost(median(answer.elapsed.total_seconds() for answer in answers), 0, 0)


def time_owners(root):
    dump, output = root / f"project/awg/cms/rucio/{DAY}", root / f"cms/phedex/{DAY:%Y/%m/%d}"

    def run():
        shutil.rmtree(root / "cms", ignore_errors=True)
        cost = timed(CMSPOP, "phedex", "--root", root, "--date", DAY)
        if (dump / "rules").exists():
            assert pl.read_parquet(output / HOLDINGS)["rules"].list.len().min() == 1, "a lock was not explained"
        return cost

    costs = {"phedex, with owners": run()}
    for table in ("rules", "locks", "dataset_locks"):
        shutil.rmtree(dump / table)
    return costs | {"phedex, no owners (target: with them at most 1.25 times this)": run()}


def main(root, replicas, scale):
    generate("make_present", root / "day", "--scale", scale, "--rules")
    costs = time_owners(root / "day")
    shutil.rmtree(root / "day")
    # A child's peak memory starts at its parent's, and Polars hangs in a fork.
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:
        apart.submit(make_history, root, replicas).result()
    costs |= time_reports(root) | dict(time_pages(root))
    rows = [(name, round(seconds, 2), round(cpu, 2), round(peak)) for name, (seconds, cpu, peak) in costs.items()]
    print_table(["run", "seconds", "CPU seconds", "peak MB"], rows)


if __name__ == "__main__":
    with command_line(__doc__, replicas=100_000, scale=1.0) as (folder, options):
        main(folder, **options)
