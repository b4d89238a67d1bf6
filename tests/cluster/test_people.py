"""The key and the hashes of users, on a Kerberized HDFS."""

import json
import subprocess
import sys
from datetime import timedelta

import pytest

from tests.servers.hadoop import ARCHIVIST
from tests.support.archives import DAY, small_archive
from tests.support.commands import cmspop

pytestmark = pytest.mark.services
NEXT = DAY + timedelta(1)
RACE = """
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from cmspop.popularity import people_key as keys
from cmspop.storage import Storage

all_have_looked = Barrier(6)
keys._newest_hashed_day = lambda storage, output: all_have_looked.wait() and None
with ThreadPoolExecutor(6) as pool:
    for round in range(5):
        print(len(set(pool.map(keys.people_key, [Storage()] * 6, [f"{sys.argv[1]}/{round}"] * 6))))
"""


def test_runs_that_all_find_no_key_end_with_the_same_one(hdfs, monkeypatch):
    for name, value in hdfs.environment.items():
        monkeypatch.setenv(name, value)
    assert subprocess.check_output([sys.executable, "-c", RACE, hdfs.new_folder()], text=True).split() == ["1"] * 5


def test_only_their_owner_reads_the_key_and_the_hashes(hdfs, tmp_path):
    for day in (DAY, NEXT):
        small_archive(tmp_path / "archive", day)
    hdfs.put(tmp_path / "archive", root := hdfs.new_folder(ARCHIVIST))
    hdfs.dfs("-chmod", "1777", root, account=ARCHIVIST)

    def run(*arguments, **environment):
        return cmspop(*arguments, "--root", root, env=hdfs.environment | {"HOME": str(tmp_path)} | environment).stdout

    run("aggregate", "--date", f"{DAY}-{NEXT}")
    run("step", "aaa", "--date", DAY, "--run-id", "one")
    files = [line.split()[-1] for line in hdfs.dfs("-ls", "-R", f"{root}/cms").splitlines() if line.startswith("-")]
    private = [file for file in files if "/.people" in file or ("/_work/" in file and file.endswith(".parquet"))]
    assert {file.split("/")[-2] for file in private} == {".people-key", "01", "02", "aaa"}
    for file in private:
        with pytest.raises(AssertionError, match="Permission denied"):
            hdfs.dfs("-cat", file, account=ARCHIVIST)

    hdfs.realm.kinit(ARCHIVIST, ticket := tmp_path / "ticket")
    others = json.loads(run("top", "--json", KRB5CCNAME=f"FILE:{ticket}"))
    assert [(row["eos"], row["eos_users"]) for row in others["rows"]] == [(2, None)]
    assert any("only the user who runs the daily job" in note for note in others["notes"])
    assert [(row["eos"], row["eos_users"]) for row in json.loads(run("top", "--json"))["rows"]] == [(2, 1)]
    assert {file.stat().st_mode & 0o777 for file in tmp_path.rglob("people_*/*")} == {0o600}
