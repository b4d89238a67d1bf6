"""`cmspop top` and `cmspop new-people-key`."""

from datetime import date
from typing import TYPE_CHECKING

import click
import msgspec

from cmspop.commands.common import DAYS, print_table, with_settings
from cmspop.commands.reports import tiers_option
from cmspop.popularity.people_key import key_path, replace_lost_key
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings

if TYPE_CHECKING:
    import polars as pl

    from cmspop.history.usage import Grouping


@click.command("top")
@click.option("--date", "days", type=DAYS, help="The period.  [default: the 30 days to the newest one counted]")
@click.option("--by", type=click.Choice(["dataset", "tier", "campaign", "site"]), default="dataset", show_default=True)
@tiers_option
@click.option("--site", help="Only reads at this site, which leaves out EOS and HTCondor.")
@click.option("--per", type=click.Choice(["month"]), help="Split each row by month.")
@click.option("--limit", type=click.IntRange(0), default=20, show_default=True, help="Rows to rank; 0 for all.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV. Notes go to standard error.")
@click.option("--json", "as_json", is_flag=True, help="Print one object.")
@with_settings
def top(
    settings: Settings,
    days: list[date] | None,
    by: "Grouping",
    tiers: list[str],
    site: str | None,
    per: str | None,
    limit: int,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Rank what was read in a period, with how many people read it."""
    from cmspop.history.store import History
    from cmspop.reports.spreadsheets import without_formulas
    from cmspop.reports.top import rank, usual_period

    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, not both")
    days = days or usual_period(settings)
    ranking = rank(History(settings), days, by, tiers, site, limit=limit, per_month=bool(per))
    table = ranking.months if per else ranking.rows
    notes = [*ranking.notes, ranking.disk_note]
    if as_json:
        facts = {"first_day": days[0], "last_day": days[-1], "groups": ranking.groups, "lacking": ranking.lacking}
        click.echo(msgspec.json.format(msgspec.json.encode(facts | {"notes": notes, "rows": table.to_dicts()})))
        return
    if as_csv:
        click.echo(without_formulas(table).write_csv(), nl=False)
    elif len(table):
        _print_ranking(table)
        click.echo()
    shown = f"{len(ranking.rows):,} of the {ranking.groups:,} {by}s that were used from {days[0]} to {days[-1]}."
    click.echo("\n".join([shown, *notes]), err=as_csv)


def _print_ranking(table: "pl.DataFrame") -> None:
    """Without the columns of sources that have nothing."""
    import polars as pl

    from cmspop.reports.layout import describe_bytes

    table = table.with_columns(pl.col("bytes").map_elements(describe_bytes, pl.String))
    if "few_copies" in table.columns:
        table = table.with_columns(pl.col("few_copies").replace_strict({True: "yes", False: ""}, default=None))
    shown = [name for name in table.columns if table[name.removesuffix("_users")].count()]
    print_table(shown, table.select(shown).rows())


@click.command("new-people-key")
@click.option("--fout", metavar="PATH", help="The daily table's output.  [default: from the settings]")
@with_settings
def new_people_key(settings: Settings, fout: str | None) -> None:
    """Replace a lost key. People cannot be counted over a period that spans the change."""
    output = POPULARITY.writing_to(fout).output(settings)
    replace_lost_key(settings.storage, output)
    click.echo(f"Made {key_path(output)}. Back it up where only you can read it.")


COMMANDS = [top, new_people_key]
