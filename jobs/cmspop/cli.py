"""The `cmspop` command."""

import click

from cmspop.commands import (
    check,
    daily,
    demo,
    free,
    monit,
    operations,
    outputs,
    phedex_yearly,
    reports,
    simulate,
    step,
    task_type,
    tasks,
    top,
)
from cmspop.commands.common import shared_options


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="cmspop")
@shared_options
def main(**_: object) -> None:
    """Which CMS datasets are read, where, and by how many people."""


for module in (
    demo,
    check,
    daily,
    monit,
    operations,
    step,
    outputs,
    phedex_yearly,
    reports,
    free,
    simulate,
    task_type,
    tasks,
    top,
):
    for command in module.COMMANDS:
        main.add_command(command)
