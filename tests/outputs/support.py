"""Making a job's files, and looking at the storage without the code under test."""

import json
import os
import random
import subprocess
import time
from pathlib import Path

from cmspop.settings import load_settings
from tests.support.commands import BIN


def content_of(name):
    return f"the content of {name}\n".encode()


def make_files(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_bytes(content_of(name))
    return folder


def numbered(count, start=0, stem="out"):
    return [f"{stem}_{index:05}.root" for index in range(start, start + count)]


def configure(folder, **outputs):
    """Write a settings file whose root is `folder`, and return its path."""
    path = folder / "settings.json"
    path.write_text(json.dumps({"root": str(folder), "outputs": outputs}))
    return str(path)


def settings_in(folder, **outputs):
    return load_settings(configure(folder, **outputs))


def folders_in(series):
    """The names of the files in each numbered folder."""
    return {int(folder.name): sorted(file.name for file in folder.iterdir()) for folder in series.glob("[0-9]*")}


def all_files(folder):
    return [path for path in Path(folder).rglob("*") if path.is_file()]


def assert_stored_once(storage, names):
    """The storage has each file once and whole, and no other file, such as a draft."""
    found = all_files(storage)
    assert sorted(path.name for path in found) == sorted(names)
    assert all(path.read_bytes() == content_of(path.name) for path in found)


def put_with_kills(scratch, options, storage, names, jobs=16):
    """Store the files with `jobs` processes at once, kill every other one while it stores, and run those again.

    The last job is given the files of the first, as when a batch system starts a job twice.
    """
    shares = [names[job :: jobs - 1] for job in range(jobs - 1)] + [names[:: jobs - 1]]
    folders = [make_files(scratch / f"job{job}", share) for job, share in enumerate(shares)]

    def start(job):
        command = [BIN / "cmspop", "outputs", "put", folders[job], "--workflow", "1", "--stage", "1", *options]
        return subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    chance = random.Random(8)
    doomed = {job: chance.choice(shares[job][: len(shares[job]) // 2]) for job in range(0, jobs, 2)}
    processes, killed = [start(job) for job in range(jobs)], 0
    try:
        while doomed:
            time.sleep(0.1)
            arrived = {name for _, _, files in os.walk(storage) for name in files}
            for job in [job for job, name in doomed.items() if name in arrived or processes[job].poll() is not None]:
                processes[job].kill()
                errors = processes[job].communicate()[1]
                assert processes[job].returncode <= 0, errors
                killed += processes[job].returncode < 0
                processes[job] = start(job)
                del doomed[job]
        for process in processes:
            errors = process.communicate()[1]
            assert process.returncode == 0, errors
    finally:
        for process in processes:
            process.kill()
    assert killed >= 2
