"""A process that uses HDFS for the tests, and lasts as Airflow's API server does."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager


def _adopt(environment):
    os.environ.update(environment)


@contextmanager
def client_process(environment):
    """Yield `call(function, *arguments)`, which runs the function there, and returns or raises as it does."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _adopt, (environment,)) as process:
        yield lambda function, *arguments: process.submit(function, *arguments).result()
