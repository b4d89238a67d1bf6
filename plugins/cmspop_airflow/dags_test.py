"""`airflow dags test` for several DAGs in one process, which saves the demo eight seconds of start-up for each."""

import sys

from airflow.cli.cli_parser import get_parser

if __name__ == "__main__":
    day, *dag_ids = sys.argv[1:]
    for dag_id in dag_ids:
        command = get_parser().parse_args(["dags", "test", dag_id, day])
        command.func(command)
