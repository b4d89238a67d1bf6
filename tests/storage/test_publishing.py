"""Publishing survives failures, kills and rivals, on a local disk and through Hadoop."""

import multiprocessing
import os
import signal
from pathlib import Path

import pytest

from cmspop.errors import CmspopError
from cmspop.storage import LOCAL, publishing
from tests.support.archives import contents, hdfs_settings


@pytest.fixture(params=["local", "hdfs"])
def month(request, tmp_path):
    mapping = hdfs_settings(tmp_path)
    storage.configure(mapping["spark_conf"])
    return str(tmp_path) if request.param == "local" else mapping["root"]


def write(folder, version):
    with publishing.publish(LOCAL, folder) as draft:
        for name in ("a", "b", f"only-{version}"):
            LOCAL.write_bytes(f"{draft}/{name}", version.encode())


def whole(version):
    return dict.fromkeys(["a", "b", f"only-{version}"], version.encode()) | {"_SUCCESS": b""}


def test_the_whole_folder_is_replaced_and_nothing_beside_it(month, tmp_path):
    (tmp_path / "01.notes").write_text("kept")
    write(f"{month}/02", "other")
    write(f"{month}/01", "old")
    write(f"{month}/01", "new")
    assert contents(tmp_path / "01") == whole("new")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["01", "01.notes", "02"]


def test_a_failure_or_a_refusal_keeps_the_old_output(month, tmp_path):
    def refuse():
        raise CmspopError("no")

    write(f"{month}/01", "old")
    with pytest.raises(CmspopError), publishing.publish(LOCAL, f"{month}/01"):
        refuse()
    with pytest.raises(CmspopError), publishing.publish(LOCAL, f"{month}/01", refuse):
        pass
    assert contents(tmp_path / "01") == whole("old")
    assert [path.name for path in tmp_path.iterdir()] == ["01"]


def test_a_rival_that_gets_in_between_the_renames_is_replaced_whole(month, tmp_path, monkeypatch):
    write(f"{month}/01", "old")
    rename = LOCAL.rename

    def rename_then_rival(source, target):
        rename(source, target)
        if ".old-" in target:
            monkeypatch.undo()
            write(f"{month}/01", "rival")

    monkeypatch.setattr(storage, "rename", rename_then_rival)
    write(f"{month}/01", "new")
    assert contents(tmp_path / "01") == whole("new")
    assert [path.name for path in tmp_path.iterdir()] == ["01"]


def _write_and_die(folder, operations):
    def dying(operation):
        def counted(*arguments):
            nonlocal operations
            if (operations := operations - 1) < 0:
                os.kill(os.getpid(), signal.SIGKILL)
            return operation(*arguments)

        return counted

    for name in ("write_bytes", "rename", "remove"):
        setattr(storage, name, dying(getattr(storage, name)))
    write(folder, "new")


def _write_often(folder, version):
    for _ in range(100):
        write(folder, version)


def in_process(function, *arguments):
    (process := multiprocessing.get_context("fork").Process(target=function, args=arguments)).start()
    return process


def test_a_kill_before_any_operation_leaves_one_whole_version(tmp_path):
    survivors = []
    for operations in range(100):
        folder = tmp_path / str(operations) / "01"
        write(str(folder), "old")
        (process := in_process(_write_and_die, str(folder), operations)).join()
        survivors.append("set aside" if not folder.exists() else (folder / "a").read_text())
        publishing.recover(LOCAL, str(folder))
        assert contents(folder) in (whole("old"), whole("new"))
        write(str(folder), "next")
        assert [path.name for path in folder.parent.iterdir()] == ["01"]
        if process.exitcode == 0:
            break
    assert set(survivors) == {"old", "set aside", "new"}


def test_runs_at_once_never_mix(tmp_path):
    processes = [in_process(_write_often, f"{tmp_path}/01", version) for version in "xyz"]
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0, 0]
    assert contents(Path(tmp_path, "01")) in map(whole, "xyz")
