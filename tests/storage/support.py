"""A test in this folder that takes only `folder` runs on local disk here, and on HDFS in tests/cluster."""

from cmspop.storage import Storage

STORAGE = Storage()


def names(folder):
    return [entry.name for entry in STORAGE.list_folder(folder)]


def contents(folder):
    return {entry.name: STORAGE.read_bytes(entry.path) for entry in STORAGE.list_folder(folder)}
