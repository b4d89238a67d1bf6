"""The examples that open the manual's pages on outputs and task types."""

import os
import re
import subprocess
from pathlib import Path

from tests.outputs.support import folders_in
from tests.support.commands import BIN

DOCS = Path(__file__).parents[2] / "docs"


def first_example(page):
    return re.search(r"```\w+\n(.*?)```", (DOCS / page).read_text(), re.S)[1]


def run(script, folder):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.check_output(["bash", "-ec", script], cwd=folder, env=environment, text=True)


def test_the_outputs_example(tmp_path):
    run(first_example("outputs.md"), tmp_path)
    assert {number: len(names) for number, names in folders_in(tmp_path / "stored/7/1/1").items()} == {1: 3, 2: 2}


def test_the_task_type_example(tmp_path):
    lines = first_example("task-types.md").splitlines()
    assert run("\n".join(line.removeprefix("$ ") for line in lines[::2]), tmp_path).split() == lines[1::2]
