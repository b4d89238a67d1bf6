"""A task that fails once, on a Spark that really tries it again."""

import subprocess
import sys

from tests.support.archives import DAY, output, read_rows, small_archive, small_archive_rows

# The stream's second part fails once, after the same task has passed on the rows of the first.
FLAKY_RUN = """
import sys
from dataclasses import replace
from pathlib import Path

from cmspop.cli import main
from cmspop.sources import aaa, streams

parsed = Path(sys.argv[sys.argv.index("--root") + 1], "parsed")

def parse(chunk):
    with parsed.open("a") as log:
        log.write("x")
    if parsed.read_text() == "xx":
        raise OSError("a passing failure")
    return aaa.parse(chunk)

streams.ACCESS_STREAMS["aaa"] = replace(aaa.STREAM, parse=parse)
main()
"""


def test_a_task_that_succeeds_on_its_retry_counts_each_record_once(tmp_path):
    small_archive(tmp_path, reads=4)
    command = ["aggregate", "--root", tmp_path, "--date", str(DAY), "--master", "local[2,2]"]
    subprocess.run([sys.executable, "-c", FLAKY_RUN, *command], check=True)
    assert (tmp_path / "parsed").read_text() == "xxxx"
    assert read_rows(output(tmp_path)) == small_archive_rows(4)
