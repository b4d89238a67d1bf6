"""Time `cmspop dbs-condor` against plain Spark with an explicit schema. Both answers are checked.

python -m benchmarks.condor WORKDIR [--records 1000000] [--seed 1] [--rounds 1]
"""

from benchmarks.spark_runs import PEER, check_rows, generate, plain_spark, print_costs
from benchmarks.timing import command_line, median_cost, timed
from tests.support.commands import BIN


def main(root, records, seed, rounds):
    generate("make_condor", root, "--records", records, "--seed", seed)
    theirs, ours = [], []
    for _ in range(rounds):
        theirs.append(plain_spark("condor_spark", root, root / "spark"))
        ours.append(timed(BIN / "cmspop", "dbs-condor", "--root", root, "--date", "20170201"))
        for folder in (root / "spark/dataset", root / "cms/dbs_condor/dataset/2017/02/01"):
            check_rows(root / "expected.csv", folder)
    print_costs([(PEER, median_cost(theirs), None, None), ("dbs-condor", median_cost(ours), PEER, 0.5)])


if __name__ == "__main__":
    with command_line(__doc__, records=1_000_000, seed=1, rounds=1) as (folder, options):
        main(folder, **options)
