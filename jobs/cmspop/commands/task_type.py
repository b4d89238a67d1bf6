"""`cmspop task-type`."""

import json
import logging
import os
import re
import shlex
from typing import TYPE_CHECKING

import click

from cmspop.commands.common import with_settings
from cmspop.errors import CmspopError
from cmspop.settings import Settings

if TYPE_CHECKING:
    from cmspop.condor.task_types import TaskType

LONGEST_CONFIGURATION = 100_000_000
log = logging.getLogger(__name__)


class _TakesCommandLines(click.Command):
    """Keeps cmsDriver's options from being taken for this command's."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        own = {name for param in self.get_params(ctx) for name in param.opts}
        starts = [n for n, word in enumerate(args) if re.fullmatch(r"(\S*/)?cmsDriver\.py", word)]
        commands = [args[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]
        words = args[: min(starts, default=None)]
        for command in commands:
            words += [word for word in command if word == "--json"]
            words.append(shlex.join(word for word in command if word != "--json"))
        # click takes a word that starts with a space for an argument.
        shielded = [
            f" {word}" if re.match(r"-.*\s", word) and word.partition("=")[0] not in own else word for word in words
        ]
        return super().parse_args(ctx, shielded)


@click.command("task-type", cls=_TakesCommandLines)
@click.argument("steps", metavar="CONFIG...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Add each step's types, and data or MC.")
@with_settings
def task_type(settings: Settings, steps: tuple[str, ...], as_json: bool) -> None:
    """Print the physics task type of cmsDriver configurations.

    A CONFIG is a configuration file or a shell script, `-` for standard input, or a cmsDriver command line or script in
    quotes. Several form a chain. The answer is the job's CMS_extendedJobType. Nothing is ever run.

    \b
      cmspop task-type step1_cfg.py step2_cfg.py
      cmspop task-type setup.sh
      cmspop task-type "cmsDriver.py --step DIGI,DATAMIX --mc"
    """
    from cmspop.condor.task_types import chain

    classified = [_classify(step) for step in steps]
    whole = chain(classified)
    if not as_json:
        click.echo(whole.extended_job_type)
        return
    details = [
        {"source": source.strip(), "types": step.types, "is_data": step.is_data}
        for source, step in zip(steps, classified, strict=True)
    ]
    answer = {"CMS_extendedJobType": whole.extended_job_type, "is_data": whole.is_data, "steps": details}
    click.echo(json.dumps(answer, indent=2))


def _classify(step: str) -> "TaskType":
    from cmspop.condor.task_types import DRIVER, HEADER, UNKNOWN, classify_command, classify_file

    # Unlike Path.exists, this is false for a command line too long to be a file's name.
    if not os.path.exists(step) and re.search(r"\s--?[a-z]|cmsDriver\.py\s|\n", step):  # noqa: PTH110
        name, classified = "the text", classify_command(step)
    else:
        name, classified = step, classify_file(_read(step))
    if classified.types == (UNKNOWN,) and classified.is_data is None:
        log.warning("%s has no line that starts `%s`, and no call of %s that tells its type", name, HEADER, DRIVER)
    return classified


def _read(path: str) -> str:
    with click.open_file(path, encoding="utf-8-sig", errors="replace") as file:
        text: str = file.read(LONGEST_CONFIGURATION + 1)
    if "\0" in text:
        raise CmspopError(f"{path} is not UTF-8 text: save it as UTF-8")
    if len(text) > LONGEST_CONFIGURATION:
        raise CmspopError(f"{path} is longer than the limit of {LONGEST_CONFIGURATION:,} characters")
    return text


COMMANDS: list[click.Command] = [task_type]
