"""Following the recipe of docs/deployment.md, as it is written there, on the test cluster."""

import json
import re
import shlex
from functools import cache
from pathlib import Path

from tests.servers.hadoop import USER
from tests.servers.kerberos import REALM

PROJECT = Path(__file__).parents[2]
_PAGE = (PROJECT / "docs/deployment.md").read_text()
LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1"}
# These keep Spark on loopback, and spare the two cores that the whole test cluster shares.
_SMALL_CLUSTER = {
    "spark.executor.instances": 1,
    "spark.ui.enabled": False,
    "spark.driver.host": "localhost",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.executorEnv.SPARK_LOCAL_IP": "127.0.0.1",
    "spark.yarn.appMasterEnv.SPARK_LOCAL_IP": "127.0.0.1",
    **{
        f"spark.{part}.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        for part in ("driver", "executor", "yarn.am")
    },
}


def block(language):
    [text] = re.findall(rf"```{language}\n(.*?)```", _PAGE, re.DOTALL)
    return text


def arguments_of(program):
    [line] = re.findall(rf"^{program} (.*)", _PAGE, re.MULTILINE)
    return shlex.split(line)


@cache  # A second copy would make the node unpack it again.
def upload_archive(hdfs):
    *options, built, target = arguments_of("hdfs dfs")
    assert (PROJECT / built).exists(), "run make executor-archive"
    hdfs.dfs(*options, (PROJECT / built).as_uri(), target)


def yarn_settings(hdfs):
    """The page's, with the test cluster's account."""
    upload_archive(hdfs)
    account = {"keytab": str(hdfs.realm.keytab(USER)), "principal": f"{USER}@{REALM}"}
    documented = json.loads(block("json"))
    assert account.keys() <= documented.keys()
    example = json.loads((PROJECT / "docs/examples/present-day.json").read_text())
    return {"retired": example["retired"]} | documented | account | {"spark_conf": dict(_SMALL_CLUSTER)}
