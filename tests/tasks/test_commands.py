import json
from datetime import date

import pytest

from cmspop.demo.production_tasks import write_source
from tests.servers.process import free_port
from tests.support.commands import cmspop, refusal
from tests.tasks import world


def test_a_first_session_on_the_demo_s_source(tmp_path):
    def run(*arguments):
        return cmspop("tasks", *arguments, "--to", "tasks.jsonl", cwd=tmp_path)

    write_source(tmp_path / "demo.db", [date(2024, 3, 4), date(2024, 3, 5), date(2024, 3, 6)])
    synced = run("sync", "--source", "sqlite:///demo.db", "--date", "20240304-20240305")
    assert synced.stdout == "30 tasks and 30 output datasets: 60 documents written, 60 incomplete\n"
    assert "wait for Rucio: the setting `tasks.rucio_config` is not given" in synced.stderr
    assert run("repair").stdout.endswith("0 documents written, 60 incomplete\n")

    table = run("search", "TTbar", "simul", "--limit", "1")
    assert table.stdout.splitlines()[2].split()[:5] == ["35000031", "done", "Simul", "MC23", "2,000,000"]
    assert "newest 1 of 2" in table.stderr
    assert json.loads(run("search", "nothing", "--json").stdout) == []
    assert [task["depth"] for task in json.loads(run("chain", "35000031", "--json").stdout)] == [0, 1, 2, 3, 4]
    assert ". . 35000032" in run("chain", "35000031").stdout
    evgen = run("stats", "--campaign", "MC23").stdout.splitlines()[2]
    assert evgen.split() == ["Evgen", "6", "7,400,000", "7,400,000", "-", "-", "-", "6", "0"]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"source": None}, "--source"),
        ({"source": "tasks.db"}, "not a database URL"),
        ({"source": "sqlite:///missing.db"}, "missing.db does not exist"),
        ({"source": "sqlite:///settings.json"}, "not a database"),
        ({"source": "nosuch://me:secret@127.0.0.1/x"}, "database driver"),
        ({"target": None}, "--to"),
        ({"target": "http://"}, "is not an address"),
        ({"target": "tasks.csv"}, "neither an OpenSearch address"),
        ({"target": "http://me:secret@127.0.0.1:PORT"}, "Connection refused"),
        ({"rucio_config": "missing.cfg"}, "tasks.rucio_config"),
        ({"ami": "https://127.0.0.1:PORT", "ami_access": {"ca": "missing.pem"}}, "tasks.ami_access.ca`"),
        ({"archive_access": {"username": "me"}}, "`password_file` go together"),
    ],
)
def test_a_sync_that_cannot_start_says_why_and_makes_no_catalogue(db, tmp_path, section, message):
    settings = json.dumps({"tasks": {"source": db.url, "target": "tasks.jsonl"} | section})
    (tmp_path / "settings.json").write_text(settings.replace("PORT", str(free_port())))
    said = refusal("tasks", "sync", "--date", world.DAY, "--config", "settings.json", cwd=tmp_path)
    assert message in said
    assert "secret" not in said
    assert {path.name for path in tmp_path.iterdir()} == {"settings.json", "source.db"}


def test_a_missing_catalogue_is_named(file_target):
    assert "run `cmspop tasks sync` first" in refusal("tasks", "search", "x", "--from", file_target)


def test_a_missing_extra_is_named(tmp_path):
    (tmp_path / "opensearchpy.py").write_text("raise ModuleNotFoundError(name='opensearchpy')")
    said = refusal("tasks", "chain", "1", "--to", f"http://127.0.0.1:{free_port()}", env={"PYTHONPATH": str(tmp_path)})
    assert 'pip install ".[tasks]"' in said
