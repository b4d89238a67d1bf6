"""When HDFS is out of reach, a command says why and what to do, in the time that docs/hadoop.md states."""

import re
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.client import client_process
from tests.servers.hadoop import NAMENODES, NAMESERVICE
from tests.storage.support import STORAGE
from tests.support.commands import refusal

pytestmark = pytest.mark.services
NO_NAMENODE = "no active NameNode answers, so HDFS is down, frozen or out of reach: try again later"


def status(environment, root="hdfs:///"):
    return refusal("status", "--root", root, env=environment)


def test_a_mistyped_root_is_an_error(hdfs):
    assert "the root hdfs:///typo/ is not a folder" in status(hdfs.environment, "hdfs:///typo")


def test_no_ticket(hdfs):
    assert "run `kinit`" in status(hdfs.environment | hdfs.realm.environment)


def test_no_configuration(hdfs, tmp_path):
    (hosts := tmp_path / "hosts").write_text("127.0.0.1 localhost\n")  # So that Java asks no name server.
    java_options = f"{hdfs.environment['JAVA_TOOL_OPTIONS']} -Djdk.net.hosts.file={hosts}"
    environment = hdfs.environment | {"HADOOP_CONF_DIR": "", "JAVA_TOOL_OPTIONS": java_options}
    address = re.search(r"rpc-address.*?<value>(.*?)<", (hdfs.conf_dir / "hdfs-site.xml").read_text())[1]
    for root in ("hdfs:///", f"hdfs://{NAMESERVICE}/", f"hdfs://{address}/"):
        assert "set HADOOP_CONF_DIR to the folder that holds" in status(environment, root)


def _seconds_to_fail(function, *arguments):
    started = time.monotonic()
    with pytest.raises(ConnectionError, match=NO_NAMENODE):
        function(*arguments)
    return time.monotonic() - started


def test_namenodes_that_are_down_or_frozen(hdfs, tmp_path):
    """Both at once, to wait only once. Those that are down are a port of ours on which nothing listens."""
    folder = hdfs.new_folder()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        site = shutil.copytree(hdfs.conf_dir, tmp_path / "conf") / "hdfs-site.xml"
        site.write_text(re.sub(r"(rpc-address.*localhost:)\d+", rf"\g<1>{closed.getsockname()[1]}", site.read_text()))
        down = hdfs.environment | {"HADOOP_CONF_DIR": str(site.parent)}
        with (
            client_process(hdfs.environment) as call,
            client_process(down) as call_down,
            ThreadPoolExecutor() as threads,
        ):
            for process in (call, call_down):
                process(STORAGE.on_default_file_system, "/")  # Starting the JVM is not timed.
            call(STORAGE.write_bytes, f"{folder}/old", b"old")
            with hdfs.frozen(*NAMENODES):
                said = threads.submit(status, hdfs.environment)
                when_down = threads.submit(_seconds_to_fail, call_down, STORAGE.write_bytes, f"{folder}/file", b"")
                assert _seconds_to_fail(call, STORAGE.write_bytes, f"{folder}/file", b"") < 120
                assert when_down.result() < 60
                assert NO_NAMENODE in said.result()
            time.sleep(4)  # The client remembers an outage for a moment.
            assert call(STORAGE.read_bytes, f"{folder}/old") == b"old"
