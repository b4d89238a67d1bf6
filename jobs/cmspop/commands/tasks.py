"""`cmspop tasks`: the catalogue of production tasks."""

import json
from datetime import date

import click
from msgspec.structs import replace

from cmspop.commands.common import DAYS, print_table, shared_options, with_settings
from cmspop.settings import Settings
from cmspop.settings.tasks import TasksSettings
from cmspop.tasks import queries
from cmspop.tasks.catalogue import open_catalogue

target_option = click.option(
    "--to",
    "--from",
    "target",
    metavar="TARGET",
    help="An OpenSearch address or a .jsonl file.  [default: tasks.target]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")


def _section(settings: Settings, **flags: str | None) -> TasksSettings:
    return replace(settings.tasks, **{name: value for name, value in flags.items() if value is not None})


@click.group()
@shared_options
def tasks(**_: object) -> None:
    """Catalogue production tasks and their output datasets."""


@tasks.command()
@click.option("--source", metavar="URL", help="The production database's SQLAlchemy URL.  [default: tasks.source]")
@click.option("--date", "days", type=DAYS, required=True, help="A UTC day, or FIRST-LAST.")
@target_option
@with_settings
def sync(settings: Settings, source: str | None, days: list[date], target: str | None) -> None:
    """Index the tasks whose timestamp falls in a day."""
    from cmspop.tasks import updating

    click.echo(updating.sync(_section(settings, source=source, target=target), days))


@tasks.command()
@target_option
@click.option("--all", "everything", is_flag=True, help="Ask again about complete documents too, to see deletions.")
@with_settings
def repair(settings: Settings, target: str | None, everything: bool) -> None:
    """Complete the documents marked _update_required."""
    from cmspop.tasks import updating

    click.echo(updating.repair(_section(settings, target=target), updating.EVERYTHING if everything else None))


@tasks.command()
@click.argument("words", nargs=-1, required=True)
@target_option
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True, help="The most tasks to show.")
@json_option
@with_settings
def search(settings: Settings, words: tuple[str, ...], target: str | None, limit: int, as_json: bool) -> None:
    """Find the tasks that have all the WORDS, newest first.

    A word is any part of a task's name, its description or an output's name, or a whole value such as a task id,
    campaign, status, hashtag or user. No character has a special meaning.
    """
    with open_catalogue(_section(settings, target=target), "read") as catalogue:
        found, total = queries.search(catalogue, words, limit)
    if as_json:
        click.echo(json.dumps(found, indent=2, sort_keys=True))
    elif found:
        columns = ("status", "step_name", "campaign", "total_events", "taskname")
        rows = ([str(task["taskid"]), *map(task.get, columns)] for task in found)
        print_table(("task", "status", "step", "campaign", "events", "name"), rows)
    if not found:
        click.echo("No task has all these words.", err=True)
    elif total > len(found):
        click.echo(f"These are the newest {len(found):,} of {total:,} tasks. Add a word, or raise --limit.", err=True)


@tasks.command()
@click.argument("taskid", type=click.IntRange(0, 2**31 - 1))
@target_option
@json_option
@with_settings
def chain(settings: Settings, taskid: int, target: str | None, as_json: bool) -> None:
    """Show the tasks before, after and beside TASKID."""
    with open_catalogue(_section(settings, target=target), "read") as catalogue:
        members = queries.chain(catalogue, taskid)
    if as_json:
        click.echo(json.dumps(members, indent=2))
        return
    columns = ("step_name", "status", "total_events", "taskname")
    rows = ([". " * member["depth"] + str(member["taskid"]), *map(member.get, columns)] for member in members)
    print_table(("task", "step", "status", "events", "name"), rows)


@tasks.command()
@click.option("--campaign", metavar="NAME", required=True, help="A campaign or subcampaign, such as MC23 or MC23a.")
@target_option
@json_option
@with_settings
def stats(settings: Settings, campaign: str, target: str | None, as_json: bool) -> None:
    """Sum a campaign's tasks, events, bytes and CPU by step.

    Bytes are those of outputs that still exist, and CPU is in HS06 seconds. Aborted, broken, failed and obsolete tasks
    are counted only as "left out". Where tasks are "incomplete", the sums may be too low until a repair.
    """
    with open_catalogue(_section(settings, target=target), "read") as catalogue:
        steps = queries.campaign_stats(catalogue, campaign)
    if as_json:
        click.echo(json.dumps(steps, indent=2))
    else:
        print_table([name.replace("_", " ") for name in steps[0]], (list(step.values()) for step in steps))


COMMANDS: list[click.Command] = [tasks]
