"""The `cmspop` command."""

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="cmspop")
def main() -> None:
    """Which CMS datasets are read, where, and by how many people."""


# Each line is `main.add_command(module.command)` for a module of `cmspop.commands`.
