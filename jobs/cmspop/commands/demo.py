"""`cmspop demo`."""

import shlex
import shutil
import signal
import sysconfig
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cmspop import progress
from cmspop.commands.common import print_table, with_plain_errors
from cmspop.condor.pipeline import DBS_CONDOR
from cmspop.phedex.pipeline import PHEDEX
from cmspop.popularity.pipeline import POPULARITY

if TYPE_CHECKING:
    from cmspop.demo.installation import Demo


@click.command("demo")
@click.option(
    "--root",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: click.get_current_context().find_root().params.get("root") or "cmspop-demo",
    help="The demo's folder.  [default: cmspop-demo]",
)
@click.option("--present", is_flag=True, help="An archive as it is today, with Rucio, in place of one from 2017.")
@click.option("--ui", is_flag=True, help="Leave Airflow's web UI running on loopback until Ctrl-C.")
@click.option("--port", type=click.IntRange(1, 65535), help="Airflow's port.  [default: 8080, or else a free one]")
@click.option("--fresh", is_flag=True, help="Make the demo anew, although the folder holds a finished one.")
@with_plain_errors
def demo(folder: Path, present: bool, ui: bool, port: int | None, fresh: bool) -> None:
    """Make a small archive and run the real DAGs on it. A finished demo is kept, and shown again."""
    from cmspop.demo.airflow_services import USER, airflow_services, choose_port
    from cmspop.demo.installation import finished_demo, set_up
    from cmspop.demo.running import count_days, run_last_day

    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)  # So that Airflow's services are stopped.
    folder, port = folder.expanduser().absolute(), choose_port(port)
    made = None if fresh else finished_demo(folder)
    if is_new := not made or (present and not made.present):
        click.echo(f"Running the pipelines on a made-up archive in {folder}. It takes two or three minutes.\n")
        made = set_up(folder, present)
    else:
        click.echo(f"This is the finished demo in {folder}. `--fresh` makes it anew.\n")
    assert made

    with ExitStack() as stack:
        if is_new:
            count_days(made.settings, made.days[:-1])
        if is_new or ui:
            made.serve_at(url := f"http://127.0.0.1:{port}")
            with progress.step("Starting Airflow"):
                password = stack.enter_context(airflow_services(made.airflow, port))
        if is_new:
            run_last_day(made)
            made.mark_finished()
        _show(made)
        if ui:
            click.echo(f"\nOpen {url} and choose Data popularity. Login: {USER} / {password}")
            click.echo("Ctrl-C stops it.")
            with suppress(KeyboardInterrupt):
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
        "Logs of the DAG runs": made.airflow.home / "logs",
    }
    click.echo()
    print_table(["output", "where"], places.items())
    click.echo(f"\nOne day, {made.missed_day}, was missed and is left for you to run. Next:\n")
    if shutil.which("cmspop") != f"{(scripts := sysconfig.get_path('scripts'))}/cmspop":  # As after `make demo`.
        click.echo(f'  export PATH={shlex.quote(scripts)}:"$PATH"')
    click.echo(f"  export CMSPOP_CONFIG={shlex.quote(str(made.airflow.settings_file))}")
    click.echo(f"  cmspop status --date {made.missed_day:%Y%m%d}-{day:%Y%m%d}")


COMMANDS = [demo]
