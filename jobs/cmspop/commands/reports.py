"""`cmspop scrutiny`, `cmspop cold` and `cmspop explain`."""

from collections.abc import Sequence
from datetime import date

import click

from cmspop.commands.common import DAY, print_table, with_settings
from cmspop.days import LONGEST_RANGE
from cmspop.errors import CmspopError
from cmspop.reports.layout import (
    BINS,
    COLD,
    COLD_CSV,
    GROUPS,
    SCRUTINY,
    TAPE_WORDS,
    USUAL_MONTHS,
    Coverage,
    describe_bytes,
    describe_snapshot,
)
from cmspop.settings import Settings

_MOST_WINDOWS, _MOST_MONTHS = 6, 120
_days = click.option(
    "--days",
    type=click.IntRange(1, LONGEST_RANGE),
    help="The window's length.  [default: the setting reports.cold_days, 180]",
)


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


@click.command("scrutiny")
@click.option("--date", "day", type=DAY, required=True, help="The last day of every window.")
@click.option("--months", multiple=True, callback=_months, metavar="N,...", help="The windows.  [default: 3,6,12]")
@click.option("--tier", "tiers", multiple=True, callback=_words, metavar="TIER,...", help="Only these data tiers.")
@click.option(
    "--group",
    "groups",
    multiple=True,
    callback=_groups,
    metavar="GROUP,...",
    help=f"Only copies of these PhEDEx groups: numbers, or {', '.join(GROUPS)}.",
)
@click.option("--fout", metavar="FOLDER", required=True, help="Where to write the plots and tables.")
@with_settings
def scrutiny(settings: Settings, day: date, months: list[int], tiers: list[str], groups: list[int], fout: str) -> None:
    """Draw the review board's plot of disk volume by number of accesses."""
    from cmspop.reports.scrutiny_job import make_scrutiny

    summary, files = make_scrutiny(settings, day, months, tiers, groups)

    from cmspop.reports.saving import save_in

    save_in(folder := settings.locate(fout), SCRUTINY, summary, files)
    rows = [[name, *(describe_bytes(window.bars[name]) for window in summary.windows)] for name in BINS]
    total = ["all", *(describe_bytes(window.total_bytes) for window in summary.windows)]
    print_table(["accesses", *(f"{window.months}-month window" for window in summary.windows)], [*rows, total])
    click.echo("\n".join(["", *summary.notes, "", f"{folder}: {', '.join(sorted(files))}"]))


@click.command("cold")
@click.option("--date", "day", type=DAY, required=True, help="The window's last day, and the day of the copies.")
@_days
@click.option("--fout", metavar="FOLDER", help=f"Write the whole list there, as {COLD_CSV}.")
@with_settings
def cold(settings: Settings, day: date, days: int | None, fout: str | None) -> None:
    """List the datasets on disk that nobody read, largest first.

    It refuses when reads may have gone unseen. It only proposes, and deletes nothing.
    """
    from cmspop.reports.cold import find_cold
    from cmspop.reports.saving import save_in

    summary, files = find_cold(settings, day, days)
    if fout:  # A refusal too, so that nobody takes an older list for the current one.
        save_in(settings.locate(fout), COLD, summary, files)
    if summary.refusal:
        raise CmspopError(summary.refusal)
    if summary.largest:
        print_table(
            ["dataset", "size", "last read", "on tape", "sites"],
            (
                [
                    row.dataset,
                    describe_bytes(row.bytes),
                    row.last_read or "none known",
                    TAPE_WORDS[row.on_tape],
                    " ".join(row.sites),
                ]
                for row in summary.largest
            ),
        )
        click.echo()
    click.echo(
        f"Datasets unread from {summary.first_day} to {summary.reads_until}: {summary.datasets:,}\n"
        f"Their size: {describe_bytes(summary.bytes)} of the {describe_bytes(summary.disk_bytes)} on disk\n"
        f"Of that, known to be complete on tape: {describe_bytes(summary.bytes_on_tape)}\n"
        f"Recent arrivals left out: {summary.recent_arrivals:,}\n"
        f"{describe_snapshot(summary.snapshot_day)}\n"
    )
    _print_coverage(summary.coverage)
    if fout:
        click.echo(f"\nThe whole list is in {settings.locate(fout)}/{COLD_CSV}")
    elif summary.datasets > len(summary.largest):
        click.echo(f"\nOnly the largest {len(summary.largest)} are shown: --fout writes them all.")


@click.command("explain")
@click.argument("dataset")
@click.option("--date", "day", type=DAY, help="The window's last day.  [default: the newest that is done]")
@_days
@with_settings
def explain(settings: Settings, dataset: str, day: date | None, days: int | None) -> None:
    """Show one dataset's reads and copies, and why it is or is not cold."""
    from cmspop.reports import explain as reports

    try:
        found = reports.explain(settings, dataset, day, days)
    except reports.UnknownDatasetError as error:
        similar = [repr(match.dataset) for match in reports.search_datasets(settings, dataset, 5).datasets]
        raise CmspopError("\n  ".join([f"{error}{'. On disk now:' * bool(similar)}", *similar])) from None

    click.echo(f"{found.reason}\n")
    print_table(
        ["source", "last read", "records from"],
        ([reads.source, reads.last_read or "none known", reads.records_from] for reads in found.reads),
    )
    if months := sorted({month for reads in found.reads for month in reads.by_month}):
        click.echo("\nReads by month. One read can show in several columns, so they do not add up.\n")
        print_table(
            ["month", *(f"{reads.source} {reads.unit}" for reads in found.reads)],
            ([month, *(reads.by_month.get(month) for reads in found.reads)] for month in months),
        )
    if found.copies:
        click.echo(f"\nCopies on disk on {found.day}. Complete copy on tape: {TAPE_WORDS[found.on_tape]}.\n")
        rows = ([copy.site, describe_bytes(copy.bytes), copy.since, copy.newest] for copy in found.copies)
        print_table(["site", "size", "since", "last added to"], rows)
        click.echo(f"\n{describe_snapshot(found.snapshot_day)}")
    click.echo(f"\nCoverage from {found.first_day} to {found.day}.\n")
    _print_coverage(found.coverage)


def _print_coverage(coverage: list[Coverage]) -> None:
    from cmspop.reports.coverage import describe_gaps, describe_share

    rows = ([source.source, describe_share(source), describe_gaps(source) or None] for source in coverage)
    print_table(["source", "watched", "gaps"], rows)


COMMANDS: list[click.Command] = [scrutiny, cold, explain]
