"""`cmspop fetch-phedex` and `cmspop merge-phedex`."""

from datetime import date

import click

from cmspop.commands.common import DAY, DAYS, with_settings
from cmspop.reports.yearly import fetch_year, merge_range
from cmspop.settings import Settings, override

_idir = click.option(
    "--idir", metavar="FOLDER", help="The local folder of YYYYMMDD days.  [default: the setting phedex_local_dir]"
)


@click.command("fetch-phedex")
@click.option("--date", "last_day", type=DAY, required=True, help="The last of the 365 days.")
@_idir
@with_settings
def fetch_phedex(settings: Settings, last_day: date, idir: str | None) -> None:
    """Copy a year of daily replica summaries to local disk.

    Only days that are new or changed are copied.
    """
    click.echo(fetch_year(override(settings, phedex_local_dir=idir), last_day))


@click.command("merge-phedex")
@_idir
@click.option("--dates", "days", type=DAYS, required=True, help="The days to merge, both ends included.")
@click.option(
    "--fout",
    metavar="PATH",
    help="A file, gzipped if it ends in .gz, or a folder for phedex_FIRST_LAST.csv.gz.  [default: the --idir folder]",
)
@with_settings
def merge_phedex(settings: Settings, idir: str | None, days: list[date], fout: str | None) -> None:
    """Merge daily replica summaries into one row per replica."""
    click.echo(merge_range(override(settings, phedex_local_dir=idir), days, fout))


COMMANDS: list[click.Command] = [fetch_phedex, merge_phedex]
