"""`cmspop demo`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cmspop.commands.common import print_table, with_settings
from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import Settings

if TYPE_CHECKING:
    from cmspop.demo.run import Demo


@click.command("demo")
@click.option("--present", is_flag=True, help="An archive as it is today, with Rucio, in place of one from 2017.")
@click.option("--ui", is_flag=True, help="Leave Airflow's web UI running on loopback until Ctrl-C.")
@with_settings
def demo(settings: Settings, present: bool, ui: bool) -> None:
    """Make a small archive in --root (default ./cmspop-demo) and run the real DAGs on it."""
    from cmspop.demo.run import run_dags, set_up
    from cmspop.demo.web_ui import USER, airflow_services, free_port

    # Only the flag: a root from the user's settings is their real archive.
    folder = Path(click.get_current_context().params["root"] or "cmspop-demo").expanduser().absolute()
    port = free_port(8080)
    made = set_up(folder, present, f"http://127.0.0.1:{port}")
    click.echo(f"Running the pipelines on a made-up archive in {folder}\n")
    run_dags(made)
    _show(made)
    if not ui:
        return
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    click.echo("\nStarting Airflow ...")
    with suppress(KeyboardInterrupt), airflow_services(made.airflow, port) as password:
        click.echo(f"Open http://127.0.0.1:{port} and choose Data popularity. Login: {USER} / {password}")
        click.echo("Ctrl-C stops it.")
        while True:
            signal.pause()


def _show(made: "Demo") -> None:
    import polars as pl

    from cmspop.popularity.layout import READS
    from cmspop.reports.layout import COLD, SCRUTINY

    settings, day = made.settings, made.days[-1]
    reads = pl.read_parquet(Path(POPULARITY.folder(settings, day), READS).read_bytes())
    top = reads.pivot("stream", index="dataset", values="accesses").sort("cmssw", descending=True, nulls_last=True)
    click.echo(f"The most read datasets of {day}. Streams overlap, so their accesses do not add up.\n")
    print_table(top.columns, top.head(8).rows())
    places = {
        "Daily table": POPULARITY.folder(settings, day),
        "MONIT documents": f"{settings.root}/monit.jsonl",
        "Replica summary": PHEDEX.folder(settings, day),
        "Yearly merge": settings.phedex_local_dir,
        "HTCondor tables": DBS_CONDOR.output(settings),
        "Scrutiny plot": SCRUTINY.folder(settings, day),
        "Cold list": COLD.folder(settings, day),
        "Production tasks": settings.tasks.target,
        "Log of the DAG runs": made.airflow.home / "dags.log",
    }
    click.echo()
    print_table(["output", "where"], places.items())
    click.echo(f"\nNext: cmspop status --config {made.airflow.settings_file} --date {made.days[0]:%Y%m%d}-{day:%Y%m%d}")


COMMANDS = [demo]
