"""`Storage`, publishing and leases on a Kerberized HDFS."""

import inspect
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cmspop.storage import Storage
from tests.cluster.client import client_process
from tests.servers.hadoop import ARCHIVIST, NAMESERVICE, USER
from tests.servers.process import wait_until
from tests.storage import test_files, test_locks, test_publishing
from tests.storage.support import STORAGE, contents, names

pytestmark = pytest.mark.services
FOR_ANY_STORAGE = {
    name: test
    for module in (test_files, test_locks, test_publishing)
    for name, test in vars(module).items()
    if name.startswith("test_") and list(inspect.signature(test).parameters) == ["folder"]
}


@pytest.fixture(scope="module")
def call(hdfs_servers):
    with client_process(hdfs_servers.environment) as call:
        yield call


@pytest.mark.parametrize("name", FOR_ANY_STORAGE)
def test_hdfs_behaves_as_a_local_disk(hdfs, call, name):
    call(FOR_ANY_STORAGE[name], hdfs.new_folder())


def test_a_private_file_is_its_owners_alone(hdfs, call):
    folder = hdfs.new_folder()
    hdfs.dfs("-setfacl", "-m", f"default:user:{ARCHIVIST}:r-x", folder)
    call(STORAGE.write_bytes, f"{folder}/public", b"text")
    call(STORAGE.write_bytes, f"{folder}/key", b"secret", True)
    assert hdfs.dfs("-cat", f"{folder}/public", account=ARCHIVIST) == "text"
    assert hdfs.dfs("-cat", f"{folder}/key") == "secret"
    with pytest.raises(AssertionError, match="Permission denied"):
        hdfs.dfs("-cat", f"{folder}/key", account=ARCHIVIST)


def test_an_open_file_is_known_also_through_viewfs(hdfs, call):
    folder = hdfs.new_folder(ARCHIVIST)
    link = folder.replace("hdfs://", f"hdfs://{NAMESERVICE}")
    storage = Storage((("spark.hadoop.fs.viewfs.mounttable.cms.link./day", link),))

    def are_open():
        listings = (call(storage.list_folder, place) for place in (folder, "viewfs://cms/day"))
        return [call(storage.is_open, entry) for [entry] in listings]

    with hdfs.writing(f"{folder}/part", "first"):
        assert are_open() == [True, True]
    assert are_open() == [False, False]


def test_a_used_up_quota_is_named(hdfs, call):
    folder = hdfs.new_folder()
    hdfs.dfsadmin("-setSpaceQuota", "1000", folder)
    with pytest.raises(OSError, match=f"the quota is used up.*{folder}/file"):
        call(STORAGE.write_bytes, f"{folder}/file", b"text")
    assert call(names, folder) == []


def test_a_late_ticket_and_a_renewed_one_are_used_with_no_restart(hdfs, tmp_path):
    folder, cache = hdfs.new_folder(), tmp_path / "ticket"
    storage = Storage((("spark.hadoop.ipc.client.connection.maxidletime", "100"),))  # Or one connection would last.

    def refusal():
        time.sleep(0.5)
        try:
            assert call(storage.list_folder, folder) == []
        except ConnectionError as error:
            return str(error)

    with client_process(hdfs.environment | {"KRB5CCNAME": f"FILE:{cache}"}) as call:
        assert f"no valid Kerberos ticket in {cache}: run `kinit`" in refusal()
        hdfs.realm.kinit(USER, cache, lifetime="8s")
        assert not refusal()
        assert "no valid Kerberos ticket" in wait_until(refusal, "the ticket's end", seconds=60)
        hdfs.realm.kinit(USER, cache)
        assert not refusal()


def test_a_delegation_token_alone_serves_through_a_failover(hdfs, tmp_path):
    folder = hdfs.new_folder()
    with client_process(hdfs.token_environment(tmp_path / "token")) as call:
        call(STORAGE.write_bytes, f"{folder}/before", b"1")
        hdfs.fail_over()
        call(STORAGE.write_bytes, f"{folder}/after", b"2")
        assert call(contents, folder) == {"before": b"1", "after": b"2"}


def _count_and_publish(folder, times):
    for _ in range(times):
        test_locks.add_one(folder)
        test_publishing.write(f"{folder}/01", "x")


def test_leases_and_publishing_go_on_through_a_failover(hdfs, call):
    folder = hdfs.new_folder()
    call(STORAGE.write_bytes, f"{folder}/count", b"0")
    with client_process(hdfs.environment) as rival, ThreadPoolExecutor() as threads:
        rival(names, folder)
        runs = [threads.submit(process, _count_and_publish, folder, 20) for process in (call, rival)]
        wait_until(lambda: "/01\n" in hdfs.dfs("-ls", folder), "the first output", pause=0.02)
        hdfs.fail_over(after_seconds=5)
        assert not all(run.done() for run in runs)
        for run in runs:
            run.result()
    assert hdfs.dfs("-cat", f"{folder}/count") == "40"
    assert call(contents, f"{folder}/01") == test_publishing.whole("x")


_EXIT_DURING_COLLECTIONS = """
import sys, threading, time
import jpype
from cmspop.storage import Storage

(first := threading.Thread(target=Storage().write_bytes, args=(sys.argv[1], b"text"))).start()
first.join()
(left_open := Storage().open_file(sys.argv[1])).read(1)
java = jpype.java
method = java.lang.invoke.MethodHandles.publicLookup().unreflect(java.lang.System.class_.getMethod("gc"))
collect = java.lang.invoke.MethodHandleProxies.asInterfaceInstance(java.lang.Runnable, method)
daemons = jpype.JClass("org.apache.hadoop.util.Daemon$DaemonFactory")()
java.util.concurrent.Executors.newScheduledThreadPool(1, daemons).scheduleWithFixedDelay(
    collect, 0, 20, java.util.concurrent.TimeUnit.MILLISECONDS
)

class SlowToEnd:
    def __del__(self, sleep=time.sleep):
        sleep(1)

slow = SlowToEnd()
"""


def test_java_may_collect_garbage_while_python_exits(hdfs):
    """On a busy machine the two meet by chance, which aborts a process that has left its JVM running."""
    command = [sys.executable, "-c", _EXIT_DURING_COLLECTIONS, f"{hdfs.new_folder()}/file"]
    done = subprocess.run(command, env=os.environ | hdfs.environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
