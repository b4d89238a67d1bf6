"""What callers rely on, whatever the file system."""

import io
import os
import pickle
import random
import time

import pytest

from cmspop.storage import Storage
from tests.storage.support import STORAGE, contents, names


def test_any_range_of_a_file_is_read_back(folder):
    dice = random.Random(1)
    content = dice.randbytes(2_500_000)
    STORAGE.write_bytes(path := f"{folder}/new/a name é%20#?", content)
    [entry] = STORAGE.list_folder(f"{folder}/new")
    assert (entry.path, entry.size, entry.is_folder, STORAGE.is_open(entry)) == (path, len(content), False, False)
    assert abs(entry.modified_ms / 1000 - time.time()) < 60
    with STORAGE.open_file(path) as file:
        assert file.seek(0, io.SEEK_END) == len(content)
        for _ in range(20):
            start, size = dice.randrange(len(content)), dice.randrange(2_000_000)
            file.seek(start)
            assert file.read(size) == content[start : start + size]


def test_a_rename_replaces_nothing(folder):
    for name in ("a", "b"):
        STORAGE.write_bytes(f"{folder}/{name}/file", name.encode())
    for source, target in (("a", "b"), ("a/file", "b/file")):
        with pytest.raises(FileExistsError):
            STORAGE.rename(f"{folder}/{source}", f"{folder}/{target}")
    with pytest.raises(FileNotFoundError):
        STORAGE.rename(f"{folder}/c", f"{folder}/d")
    assert [contents(f"{folder}/{name}") for name in names(folder)] == [{"file": b"a"}, {"file": b"b"}]


def test_files_folders_and_nothing_are_told_apart(folder):
    STORAGE.write_bytes(file := f"{folder}/file", b"")
    paths = (folder, file, f"{folder}/absent", f"{file}/below")
    assert [STORAGE.is_folder(path) for path in paths] == [True, False, False, False]
    assert STORAGE.list_folder(f"{folder}/absent") == []
    with pytest.raises(NotADirectoryError):
        STORAGE.list_folder(file)
    with pytest.raises(IsADirectoryError):
        STORAGE.read_bytes(folder)
    with pytest.raises(FileNotFoundError):
        STORAGE.read_bytes(f"{folder}/absent")


def test_a_failed_write_names_its_file_and_leaves_no_draft(folder):
    STORAGE.write_bytes(f"{folder}/taken/file", b"kept")
    with pytest.raises(OSError, match=f"{folder}/taken'"):
        STORAGE.write_bytes(f"{folder}/taken", b"new")
    assert names(folder) == ["taken"]
    assert contents(f"{folder}/taken") == {"file": b"kept"}


def test_a_private_file_is_its_owners_alone_while_it_is_written(tmp_path, monkeypatch):
    STORAGE.write_bytes(f"{tmp_path}/key", b"public")
    modes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: modes.append(os.fstat(descriptor).st_mode & 0o777))
    STORAGE.write_bytes(f"{tmp_path}/key", b"secret", private=True)
    assert [*modes, (tmp_path / "key").stat().st_mode & 0o777] == [0o600, 0o600]


def test_a_copy_for_an_executor_carries_the_sites_hadoop_properties(tmp_path, monkeypatch):
    (tmp_path / "spark-defaults.conf").write_text("spark.hadoop.a site\nspark.hadoop.b site\nspark.master yarn\n")
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    copy = pickle.loads(pickle.dumps(Storage((("spark.hadoop.b", "ours"),))))
    assert dict(copy.hadoop_properties) == {"spark.hadoop.a": "site", "spark.hadoop.b": "ours"}
