"""Running the installed `cmspop` command as a user would."""

import os
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def cmspop(*arguments, check=True, env=None, **options):
    done = subprocess.run(
        [BIN / "cmspop", *map(str, arguments)], capture_output=True, text=True, env=os.environ | (env or {}), **options
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def refusal(*arguments, **options):
    """The message of a command that must fail, and without a traceback."""
    done = cmspop(*arguments, check=False, **options)
    assert done.returncode != 0, done.stdout
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr


def invoke(*arguments, code=0):
    """The same in this process, where Spark is the session's. Returns all that was printed."""
    from click.testing import CliRunner

    from cmspop.cli import main

    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output
