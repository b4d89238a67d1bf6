"""`cmspop scrutiny`, `cmspop cold` and `cmspop explain`."""

from collections.abc import Sequence
from datetime import date

import click
import msgspec

from cmspop.commands.common import DAY, print_table, with_settings
from cmspop.days import LONGEST_RANGE
from cmspop.errors import CmspopError
from cmspop.history.owner_names import CATEGORIES
from cmspop.reports.layout import BINS, COLD, GROUPS, LIST_FILES, SCRUTINY, USUAL_MONTHS, describe_binary_bytes
from cmspop.settings import Settings

_MOST_WINDOWS, _MOST_MONTHS, _MOST_MATCHES = 6, 120, 5
days_option = click.option(
    "--days",
    type=click.IntRange(1, LONGEST_RANGE),
    help="The window's length.  [default: the setting reports.cold_days, 180]",
)


day_option = click.option(
    "--date",
    "day",
    type=DAY,
    help="The window's last day, and the day of the copies.  [default: the newest that is done]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the tables.")


def _words(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[str]:
    words = [word.strip() for value in values for word in value.split(",")]
    if not all(words):
        raise click.BadParameter("a value is empty")
    return list(dict.fromkeys(words))


def _months(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[int]:
    months = [click.IntRange(1, _MOST_MONTHS)(word, option, context) for word in _words(context, option, values)]
    if len(months) > _MOST_WINDOWS:
        raise click.BadParameter(f"one plot holds at most {_MOST_WINDOWS} windows")
    return months or list(USUAL_MONTHS)


def _groups(context: click.Context, option: click.Parameter, values: Sequence[str]) -> list[int]:
    known = {name.lower(): number for name, number in GROUPS.items()}
    try:
        return [known.get(word.lower()) or int(word) for word in _words(context, option, values)]
    except ValueError:
        raise click.BadParameter(f"a group is a number, or one of {', '.join(GROUPS)}") from None


tiers_option = click.option(
    "--tier", "tiers", multiple=True, callback=_words, metavar="TIER,...", help="Only these data tiers."
)


def print_json(report: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(report), indent=1))


@click.command("scrutiny")
@click.option("--date", "day", type=DAY, required=True, help="The last day of every window.")
@click.option("--months", multiple=True, callback=_months, metavar="N,...", help="The windows.  [default: 3,6,12]")
@tiers_option
@click.option(
    "--group",
    "groups",
    multiple=True,
    callback=_groups,
    metavar="GROUP,...",
    help=f"Only copies of these PhEDEx groups: numbers, or {', '.join(GROUPS)}.",
)
@click.option("--site", metavar="SITE", help="Only this site or node.  [default: all of Tier-1 and Tier-2]")
@click.option(
    "--owner", type=click.Choice(CATEGORIES, case_sensitive=False), help="Only what this kind of owner holds."
)
@click.option("--fout", metavar="FOLDER", required=True, help="Where to write the plots and tables.")
@json_option
@with_settings
def scrutiny(
    settings: Settings,
    day: date,
    months: list[int],
    tiers: list[str],
    groups: list[int],
    site: str | None,
    owner: str | None,
    fout: str,
    as_json: bool,
) -> None:
    """Draw the review board's plot of disk volume by number of accesses."""
    from cmspop.reports.scrutiny_job import make_scrutiny

    summary, files = make_scrutiny(settings, day, months, tiers, groups, site, owner)

    from cmspop.reports.saving import save_in

    save_in(settings.storage, folder := settings.locate(fout), SCRUTINY, summary, files)
    if as_json:
        print_json(summary)
        return
    rows = [[name, *(describe_binary_bytes(window.bars[name]) for window in summary.windows)] for name in BINS]
    total = ["all", *(describe_binary_bytes(window.total_bytes) for window in summary.windows)]
    print_table(["accesses", *(f"{window.months}-month window" for window in summary.windows)], [*rows, total])
    click.echo("\n".join(["", *summary.notes, "", f"{folder}: {', '.join(sorted(files))}"]))


@click.command("cold")
@day_option
@days_option
@click.option("--site", metavar="SITE", help="Only the copies at this site or node.")
@tiers_option
@click.option(
    "--by",
    "groupings",
    multiple=True,
    default=["category"],
    type=click.Choice(["category", "account", "subscription", "tier", "tape"]),
    help="Add up the cold bytes by this; may be repeated.  [default: the owner's category]",
)
@click.option("--fout", metavar="FOLDER", help=f"Write the whole lists there: {', '.join(COLD.files)}.")
@json_option
@with_settings
def cold(
    settings: Settings,
    day: date | None,
    days: int | None,
    site: str | None,
    tiers: list[str],
    groupings: Sequence[str],
    fout: str | None,
    as_json: bool,
) -> None:
    """List the data on disk that nobody used, largest first.

    It refuses when reads may have gone unseen. It only proposes, and deletes nothing.
    """
    from cmspop.commands.report_text import print_cold
    from cmspop.reports.cold import cold_files, find_cold, totals_of
    from cmspop.reports.saving import save_in

    if site == "":  # An unset shell variable must not widen the list to every site.
        raise click.BadParameter("it is empty", param_hint="--site")
    found = find_cold(settings, day, days, site, tiers)
    if folder := fout and settings.locate(fout):  # A refusal too, so that nobody takes an older list for this one.
        save_in(settings.storage, folder, COLD, found.summary, cold_files(found))
    totals = totals_of(found)
    if as_json:
        lists = {verdict: getattr(found, verdict).to_dicts() for verdict in LIST_FILES}
        print_json(msgspec.structs.asdict(found.summary) | lists | {"breakdown": totals.to_dicts()})
    if found.summary.refusal:
        raise CmspopError(found.summary.refusal)
    if not as_json:
        print_cold(found, totals, groupings, folder)


@click.command("explain")
@click.argument("dataset")
@day_option
@days_option
@json_option
@with_settings
def explain(settings: Settings, dataset: str, day: date | None, days: int | None, as_json: bool) -> None:
    """Show one dataset's signs of use and copies, and why it is or is not cold."""
    from cmspop.commands.report_text import print_explanation
    from cmspop.reports import explain as reports

    try:
        found = reports.explain(settings, dataset, day, days)
    except reports.UnknownDatasetError as error:
        matches = reports.search_datasets(settings, dataset, _MOST_MATCHES)
        lines = [repr(match.dataset) for match in matches.datasets]
        if left_out := matches.total - len(lines):
            lines.append(f"and {left_out:,} more: add a word to narrow the search")
        heading = f"{error}. Datasets that match: {matches.total:,}" if lines else str(error)
        raise CmspopError("\n  ".join([heading, *lines])) from None
    (print_json if as_json else print_explanation)(found)


COMMANDS: list[click.Command] = [scrutiny, cold, explain]
