"""`--root`, `--config` and `--verbose` on either side of a subcommand."""

import click
import pytest

from cmspop.cli import main
from cmspop.commands.common import with_settings
from tests.outputs.support import configure, make_files
from tests.support.commands import invoke


@pytest.mark.parametrize("position", [0, 1, 2])
def test_the_settings_file_is_read_wherever_it_is_named(tmp_path, position):
    words = ["outputs", "put", make_files(tmp_path / "job", ["a"]), "--workflow=1", "--stage=1", "--output-pattern=*"]
    words[position:position] = ["--config", configure(tmp_path)]
    invoke(*words)
    assert (tmp_path / "cms/outputs/1/1/1/1/a").exists()


def test_the_context_has_the_last_value_given(tmp_path, monkeypatch):
    seen = []
    probe = click.command("probe")(with_settings(lambda _: seen.append(click.get_current_context().params)))
    monkeypatch.setitem(main.commands, "probe", probe)
    invoke("--verbose", "--config", config := configure(tmp_path), "--root", "/first", "probe", "--root", "/second")
    invoke("probe")
    assert seen == [
        {"root": "/second", "config": config, "verbose": True},
        {"root": None, "config": None, "verbose": False},
    ]
