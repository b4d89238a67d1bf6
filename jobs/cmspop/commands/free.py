"""`cmspop free`: a plan to free space at a site."""

from datetime import date

import click

from cmspop.commands.common import Parsed, print_table, with_settings
from cmspop.commands.reports import day_option, days_option, json_option, print_json
from cmspop.errors import CmspopError
from cmspop.reports.free_layout import PlanSummary, describe_plan, parse_size
from cmspop.reports.layout import describe_bytes
from cmspop.settings import Settings


@click.command("free")
@click.argument("site")
@click.option("--target", type=Parsed("size", parse_size), required=True, help="How much to free, such as 500TB.")
@day_option
@days_option
@click.option("--keep", metavar="FILE", help="Datasets that must stay: a name or a pattern with * on each line.")
@click.option("--fout", metavar="FOLDER", required=True, help="Where to write the plan, its script and its notices.")
@json_option
@with_settings
def free(
    settings: Settings,
    site: str,
    target: int,
    day: date | None,
    days: int | None,
    keep: str | None,
    fout: str,
    as_json: bool,
) -> None:
    """Plan which of Rucio's rules to end, to free space at a site or node.

    Only cold data that is complete on tape is planned. It writes a script, and changes nothing itself.
    """
    from cmspop.reports.free import plan_to_free, save_plan
    from cmspop.reports.keep_list import read_keep_list

    for name, value in {"--keep": keep, "--fout": fout}.items():
        if value == "":  # An unset shell variable must not pass for a plan with nothing to keep.
            raise click.BadParameter("it is empty", param_hint=name)
    kept = read_keep_list(keep) if keep else []
    summary, files = plan_to_free(settings, site, target, day, days, kept)
    if keep and not kept:
        summary.notes.insert(0, f"{keep} names no dataset, so it keeps nothing.")
    # A refusal too, so that nobody runs an older script.
    save_plan(settings.storage, folder := settings.locate(fout), summary, files)
    if as_json:
        print_json(summary)
    if summary.refusal:
        raise CmspopError(summary.refusal)
    if not as_json:
        _print_plan(summary, folder)


def _print_plan(summary: PlanSummary, folder: str) -> None:
    click.echo("\n".join([*describe_plan(summary), ""]))
    if summary.left_out:
        rows = ([each.reason, each.datasets, describe_bytes(each.bytes)] for each in summary.left_out)
        print_table(["cold, but left out", "datasets", "size"], rows)
        click.echo()
    names = [name for name in summary.files if "/" not in name]
    notices = ", and a notice for each owner in owners/" if len(summary.files) > len(names) else ""
    click.echo("\n".join([*summary.notes, "", f"{folder}: {', '.join(names)}{notices}"]))


COMMANDS: list[click.Command] = [free]
