"""`cmspop monit`."""

from datetime import date

import click

from cmspop.commands.common import DAY, with_settings
from cmspop.daily.published import PublishedDay
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings

_amq = click.option(
    "--amq", metavar="FILE", help="The credentials, or file:///NAME.jsonl.  [default: from the settings]"
)


@click.command("monit")
@click.option("--hdir", metavar="DAY_FOLDER", required=True, help="The day, such as OUT/2017/02/01.")
@_amq
@click.option("--resend", is_flag=True, help="Send a day that was sent before, as a new revision.")
@click.option("--aggregation_schema", is_flag=True, expose_value=False, help="Accepted for CMSSpark's scripts.")
@click.option("--stomp", metavar="PATH", expose_value=False, help="Accepted for CMSSpark's scripts.")
@with_settings
def monit(settings: Settings, hdir: str, amq: str | None, resend: bool) -> None:
    """Send a day of the daily table to MONIT."""
    from cmspop.monit.delivery import send_day
    from cmspop.settings.credentials import read_destination

    day = PublishedDay(settings.storage, POPULARITY, {"": settings.locate(hdir)})
    destination = read_destination(amq or settings.credentials)
    click.echo(send_day(day, destination, resend))


@click.command("send-totals")
@click.option("--date", "day", type=DAY, help="The last day of the windows.  [default: the newest that is done]")
@_amq
@click.option("--resend", is_flag=True, help="Add up a day that was sent before, and send it as a new revision.")
@with_settings
def send_totals(settings: Settings, day: date | None, amq: str | None, resend: bool) -> None:
    """Send a day's totals of cold data to MONIT, for windows of 90, 180 and 365 days."""
    from cmspop.reports.sending_totals import send_cold_totals

    click.echo(send_cold_totals(settings, day, amq, resend))


COMMANDS = [monit, send_totals]
