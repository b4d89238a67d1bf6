"""`cmspop outputs`: numbered output datasets."""

import json
from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from cmspop.commands.common import print_table, shared_options, with_settings
from cmspop.errors import CmspopError
from cmspop.settings import Settings

if TYPE_CHECKING:
    from cmspop.outputs import Dataset

_workflow = click.option("--workflow", type=int, required=True, metavar="X", help="The workflow's number.")
_one_stage = click.option("--stage", type=int, metavar="Y", help="Only this stage.")
_ledger = click.option(
    "--ledger",
    metavar="URL",
    help="sqlite:///FILE, or postgresql://USER@HOST/DATABASE for many hosts.  [default: outputs.ledger, else SQLite]",
)


@click.group()
@shared_options
def outputs(**_: object) -> None:
    """Store files in numbered datasets or folders of bounded size."""


@outputs.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False))
@_workflow
@click.option("--stage", type=int, required=True, metavar="Y", help="The stage's number.")
@click.option(
    "--output-pattern",
    "patterns",
    multiple=True,
    required=True,
    metavar="GLOB[:DESTINATION]",
    help="Which files, and where to: https://HOST/PATH, file:///PATH, a Rucio NAME or CMS's /A/B/TIER. "
    "Quote it. Repeatable.",
)
@click.option("--max-files", type=int, metavar="N", help="The most in one dataset.  [default: outputs.max_files, 1000]")
@_ledger
@with_settings
def put(settings: Settings, folder: str, **options: Any) -> None:
    """Store the matching files of DIR. Running it again is harmless.

    They go into the Rucio datasets [NAME-]wXsYpZn0001 and on, CMS's blocks /A/B/TIER#wXsYpZn0001 and on, or the folders
    URL/X/Y/Z/1 and on. Z counts the patterns from 1.

    With no DESTINATION they go to Rucio if it is configured, and otherwise to a local folder.
    """
    from cmspop.outputs import api

    stored = api.put(settings, folder, **options)
    counts = Counter((file.dataset, file.is_new) for file in stored)
    datasets = dict.fromkeys(file.dataset for file in stored)
    print_table(("dataset", "stored", "already there"), [(d, counts[d, True], counts[d, False]) for d in datasets])


@outputs.command()
@_workflow
@_one_stage
@click.option("--force", is_flag=True, help="Finish even if some files never arrived or are lost.")
@click.option(
    "--destination", "destinations", multiple=True, metavar="URL", help="Where the folders were moved to. Repeatable."
)
@_ledger
@with_settings
def finish(settings: Settings, **options: Any) -> None:
    """Close a workflow's datasets and mark them complete."""
    from cmspop.outputs import api

    _print_datasets(api.finish(settings, **options))


@outputs.command("list")
@_workflow
@_one_stage
@click.option(
    "--destination",
    "destinations",
    multiple=True,
    metavar="URL|NAME",
    help="Look only here, without the ledger. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@_ledger
@with_settings
def list_datasets(settings: Settings, as_json: bool, **options: Any) -> None:
    """List a workflow's datasets, as the storage holds them."""
    from cmspop.outputs import api

    datasets = api.list_datasets(settings, **options)
    if as_json:
        click.echo(json.dumps([dataset.as_dict() for dataset in datasets], indent=2))
    elif datasets:
        _print_datasets(datasets)
    else:
        wanted = api.describe(options["workflow"], options["stage"])
        raise CmspopError(f"found no datasets of {wanted}: check --ledger, or say where they are with --destination")


def _print_datasets(datasets: "list[Dataset]") -> None:
    print_table(
        ("dataset", "stage", "pattern", "number", "files", "complete"),
        [
            (d.name, d.series.stage, d.series.pattern, d.number, d.files, "yes" if d.complete else "no")
            for d in datasets
        ],
    )


COMMANDS: list[click.Command] = [outputs]
