"""`cmspop simulate`: a replay of policies for removing idle data."""

from datetime import date

import click

from cmspop.commands.common import DAYS, Parsed, print_table, with_settings
from cmspop.commands.reports import json_option, print_json
from cmspop.errors import CmspopError
from cmspop.reports.layout import USUAL_WINDOWS, describe_bytes
from cmspop.reports.simulate_layout import SIMULATION, parse_windows
from cmspop.settings import Settings


@click.command("simulate")
@click.option("--date", "period", type=DAYS, required=True, help="The days to replay, as FIRST-LAST.")
@click.option(
    "--days",
    "windows",
    type=Parsed("n,...", parse_windows),
    default=",".join(map(str, USUAL_WINDOWS)),
    show_default=True,
    help="For each policy, how long a dataset must be idle.",
)
@click.option("--fout", metavar="FOLDER", required=True, help="Where to write the table and the plot.")
@json_option
@with_settings
def simulate(settings: Settings, period: list[date], windows: list[int], fout: str, as_json: bool) -> None:
    """Replay policies that remove idle datasets: the disk that each saves, and what it must recall from tape."""
    from cmspop.reports import simulate as reports
    from cmspop.reports.saving import save_in

    summary = reports.simulate(settings, period, windows)
    files = reports.simulation_files(summary)
    save_in(settings.storage, folder := settings.locate(fout), SIMULATION, summary, files)
    if as_json:
        print_json(summary)
    if summary.refusal:
        raise CmspopError(summary.refusal)
    if not as_json:
        rows = (
            [
                each.days,
                each.removals,
                describe_bytes(each.mean_bytes_saved),
                each.recalls,
                describe_bytes(each.bytes_recalled),
            ]
            for each in summary.outcomes
        )
        print_table(["idle days", "removals", "mean disk saved", "recalls", "recalled"], rows)
        click.echo("\n".join(["", *summary.notes, f"{folder}: {', '.join(files)}"]))


COMMANDS: list[click.Command] = [simulate]
