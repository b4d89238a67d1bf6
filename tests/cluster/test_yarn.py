"""What an operator is told when YARN's containers fail."""

import os
import subprocess
import sys

import pytest

from tests.cluster import recipe
from tests.support.archives import settings_file

pytestmark = pytest.mark.services
GREEDY_JOB = """
import sys, time
from cmspop.errors import CmspopError
from cmspop.settings import load_settings
from cmspop.spark.session import spark_session

def take_memory(gigabytes):
    taken = b"x" * (gigabytes << 30)
    time.sleep(300)

try:
    with spark_session(load_settings(sys.argv[1]), "greedy") as spark:
        spark.context.parallelize([2], 1).foreach(take_memory)
except CmspopError as error:
    print(error.exit_code, error)
"""


def test_a_container_that_yarn_kills_for_memory_names_the_setting(hdfs, yarn, tmp_path):
    settings = recipe.yarn_settings(hdfs)
    settings["spark_conf"] |= {"spark.executor.memoryOverhead": "384m", "spark.task.maxFailures": 1}
    command = [sys.executable, "-c", GREEDY_JOB, settings_file(tmp_path, **settings)]
    done = subprocess.run(command, env=os.environ | hdfs.environment | recipe.LOOPBACK, capture_output=True, text=True)
    assert done.stdout.startswith("1 Spark failed: "), done.stderr
    assert "lack of memory. On a cluster, raise `spark.executor.memoryOverhead`" in done.stdout
