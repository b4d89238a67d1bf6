"""What an operator is told when something on the cluster is amiss."""

import os
import subprocess
import sys

import pytest

from tests.cluster import recipe
from tests.servers.hadoop import ARCHIVIST
from tests.support.archives import settings_file
from tests.support.check import check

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


def test_check_without_a_ticket_fails_once_and_skips_what_needs_it(hdfs):
    code, lines = check("--root", hdfs.new_folder(), env=hdfs.environment | hdfs.realm.environment)
    assert (code, [subject for subject, line in lines.items() if line.startswith("FAIL")]) == (1, ["ticket"])
    assert "run `kinit`" in lines["ticket"]
    assert lines["input eos"] == lines["output phedex"] == lines["executor"] == "skipped Hadoop cannot be reached"


def test_check_finds_a_folder_of_another_account_and_an_archive_that_is_not_there(hdfs, tmp_path):
    root, ours = hdfs.new_folder(ARCHIVIST), hdfs.new_folder()
    settings = {"root": root, "master": "yarn", "executor_archive": f"{root}/typo.tar.gz", "output_dir": f"{ours}/a/b"}
    code, lines = check("--config", settings_file(tmp_path, **settings), env=hdfs.environment)
    assert (code, lines["ticket"][:2]) == (1, "OK")
    assert lines["output popularity"] == f"OK {ours}/a/b can be created"
    assert lines["output phedex"].startswith(f"FAIL cannot write in {root} (Permission denied): give this account")
    assert "typo.tar.gz: No such file or directory: build it with `make executor-archive`" in lines["executor"]
    assert hdfs.dfs("-ls", "-R", ours) == ""
