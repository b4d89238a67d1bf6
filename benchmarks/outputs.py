"""Numbered outputs: `python -m benchmarks.outputs WORKDIR`. Needs the servers of `make test-services`.

Times a reservation in a small and a large ledger, and `cmspop outputs put` beside the plainest copy of the same files,
which has no limit, ledger, draft or check.
"""

import os
import shutil
import ssl
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx

from cmspop.outputs.ledger import open_ledger, parse_url
from cmspop.outputs.model import LocalFile, Series
from tests.outputs.support import configure, folders_in, numbered
from tests.servers.postgres import postgres
from tests.servers.webdav import PASSWORD, USERNAME, webdav
from tests.support.commands import cmspop

LIMIT = 1000
SERIES = Series("file:///data", "", 1, 1, 1)


def imaginary_file(index):
    scattered = index * 2654435761 % 2**32  # Real names do not arrive in the order of the index.
    return LocalFile(Path(f"out_{scattered:08x}.root"), 0, 0, f"{index:032x}")


def time_reservations(kind, small_url, large_url, samples=300):
    with open_ledger(parse_url(small_url)) as small, open_ledger(parse_url(large_url)) as large:
        ledgers = {1000: small, 1_000_000: large}
        for size, ledger in ledgers.items():
            for start in range(0, size, 5000):
                ledger.reserve(SERIES, [imaginary_file(i) for i in range(start, min(size, start + 5000))], LIMIT)
        os.sync()
        seconds = {size: [] for size in ledgers}
        for sample in range(samples):
            for size, ledger in ledgers.items():
                file, start = imaginary_file(size + sample), time.perf_counter()
                (place,) = ledger.reserve(SERIES, [file], LIMIT).places
                seconds[size].append(time.perf_counter() - start)
                assert place.number == (size + sample) // LIMIT + 1
    few, many = (statistics.median(times) * 1000 for times in seconds.values())
    print(f"reserve, {kind}: {few:.2f} ms at 1,000 files, {many:.2f} ms at 1,000,000; ratio {many / few:.2f}")


def time_put(kind, work, count, size, url, served, copy, config):
    (job := work / "job").mkdir()
    for name in (names := numbered(count)):
        (job / name).write_bytes(os.urandom(size))
    (served / "plain").mkdir()
    os.sync()

    start = time.perf_counter()
    cmspop("outputs", "put", job, "--workflow", count, "--stage", 1, f"--output-pattern=*:{url}", "--config", config)
    middle = time.perf_counter()
    for name in names:
        copy(job / name, f"plain/{name}")
    ours, plain = middle - start, time.perf_counter() - middle

    series = served / f"{count}/1/1"
    held = {number: files for number, files in folders_in(series).items() if files}
    assert held == {first // LIMIT + 1: names[first : first + LIMIT] for first in range(0, count, LIMIT)}
    assert all(path.read_bytes() == (job / path.name).read_bytes() for path in series.glob("[0-9]*/*"))
    print(
        f"put, {kind}, {count:,} files of {size:,} bytes: {ours:.2f} s, plain {plain:.2f} s; ratio {ours / plain:.2f}"
    )
    for folder in (job, served / "plain", served / str(count)):
        shutil.rmtree(folder)


def main(work):
    work.mkdir(parents=True)
    time_reservations("SQLite", f"sqlite:///{work}/small.db", f"sqlite:///{work}/large.db")
    with postgres() as small, postgres() as large:
        time_reservations("PostgreSQL", small, large)

    with ExitStack() as stack:
        server = stack.enter_context(webdav(work / "dav"))
        trust = ssl.create_default_context(cafile=server.login["ca"])
        http = stack.enter_context(httpx.Client(base_url=server.url, auth=(USERNAME, PASSWORD), verify=trust))
        config = configure(work, webdav={server.url: server.login})
        (disk := work / "disk").mkdir()

        def copy_and_sync(source, name):
            with Path(shutil.copyfile(source, disk / name)).open("rb") as copy:
                os.fsync(copy)

        def upload(source, name):
            http.put(name, content=source.read_bytes()).raise_for_status()

        for count, size in [(5000, 10_000), (50_000, 10_000), (20, 50_000_000)]:
            time_put("file://", work, count, size, disk.as_uri(), disk, copy_and_sync, config)
        for count, size in [(1000, 10_000), (20, 50_000_000)]:
            time_put("WebDAV", work, count, size, server.url, server.files, upload, config)
    shutil.rmtree(work)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute() / f"outputs-{os.getpid()}")
