"""`cmspop outputs` on local folders."""

import json
import re
import subprocess
import sys

import pytest

from tests.outputs.support import assert_stored_once, configure, folders_in, make_files, numbered, put_with_kills
from tests.support.commands import cmspop, refusal

STAGE = ("--workflow", 1, "--stage", 1)


def test_put_list_and_finish_need_no_settings(tmp_path, own_home):
    job = make_files(tmp_path / "job", [*numbered(5), "notes.txt"])
    put = ("outputs", "put", job, *STAGE, "--output-pattern", "*.root", "--max-files", 3)
    series = own_home / ".local/share/cmspop/outputs/1/1/1"

    assert re.search(r"1/1/1/2 +2 +0\n", cmspop(*put).stdout)
    assert re.search(r"1/1/1/2 +0 +2\n", cmspop(*put).stdout)
    assert folders_in(series) == {1: numbered(3), 2: numbered(2, start=3)}
    assert re.search(r"1/1/1/2 +1 +1 +2 +2 +no\n", cmspop("outputs", "list", "--workflow", 1).stdout)

    cmspop("outputs", "finish", "--workflow", 1)
    same = {"workflow": 1, "stage": 1, "pattern": 1, "complete": True}
    assert json.loads(cmspop("outputs", "list", "--workflow", 1, "--json").stdout) == [
        {"name": f"file://{series}/1", "number": 1, "files": 3, **same},
        {"name": f"file://{series}/2", "number": 2, "files": 2, **same},
    ]


def test_sixteen_jobs_some_killed_store_5000_files_once_each(tmp_path, ledger):
    names, storage = numbered(5000), tmp_path / "storage"
    options = ("--output-pattern", f"*.root:file://{storage}", "--ledger", ledger, "--max-files", 130)
    put_with_kills(tmp_path, options, storage, names)

    cmspop("outputs", "finish", "--workflow", 1, "--ledger", ledger)
    assert_stored_once(storage, names)
    counts = {number: len(files) for number, files in folders_in(storage / "1/1/1").items()}
    assert counts == dict.fromkeys(range(1, 39), 130) | {39: 60}


def test_refusals_name_their_cause(tmp_path):
    job = make_files(tmp_path / "job", numbered(1))
    put = ("outputs", "put", job, *STAGE, "--output-pattern")
    assert "does not exist" in refusal("outputs", "put", tmp_path / "none", *STAGE, "--output-pattern", "*")
    assert "output pattern 2: it has no glob" in refusal(*put, "*", "--output-pattern", ":file:///data")
    assert "limit of files must be a whole number from 1" in refusal(*put, "*", "--max-files", 0)
    assert "there is no ledger" in refusal("outputs", "finish", "--workflow", 1)
    assert "no datasets of workflow 1" in refusal("outputs", "list", "--workflow", 1)
    assert "max_file" in refusal(*put, "*", "--config", configure(tmp_path, max_file=3))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "RUCIO_CONFIG"), ("[client]\npassword hunter2", "ParsingError"), ("[client]\npassword = %hunter2", "%%")],
)
def test_a_faulty_rucio_cfg_is_reported_and_not_quoted(tmp_path, content, cause):
    if content:
        (tmp_path / "rucio.cfg").write_text(content)
    config = configure(tmp_path, rucio={"scope": "test", "rse": "DISK"})
    environment = {"RUCIO_CONFIG": str(tmp_path / "rucio.cfg")}
    message = refusal("outputs", "list", "--workflow", 1, "--config", config, env=environment)
    assert cause in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("options", "module"),
    [
        (["--output-pattern", "*:https://127.0.0.1:1/data"], "webdav4"),
        (["--output-pattern", "*:NAME"], "rucio"),
        (["--output-pattern", "*:NAME", "--ledger", "postgresql://127.0.0.1:1/db"], "psycopg"),
    ],
)
def test_a_missing_extra_says_how_to_install_it(tmp_path, options, module):
    hide = "import sys; sys.modules.update(dict.fromkeys(['rucio', 'webdav4', 'psycopg', 'metacat']))"
    config = configure(tmp_path, rucio={"scope": "test", "rse": "DISK"})
    arguments = ["outputs", "put", make_files(tmp_path / "job", ["a"]), *STAGE, "--config", config, *options]
    command = [sys.executable, "-c", f"{hide}; from cmspop.cli import main; main()", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert re.fullmatch(
        rf'Error: the module {module}\S* is not installed: run pip install "\.\[outputs\]"\n', done.stderr
    )
