"""`cmspop step`: what the DAGs' Spark tasks run under spark-submit."""

import os
import threading
from datetime import date
from pathlib import Path

import click
import msgspec

from cmspop.commands.common import DAY, with_settings
from cmspop.daily.published import PublishedDay
from cmspop.daily.running import run_or_raise
from cmspop.errors import CmspopError, as_cmspop_error
from cmspop.history.pipelines import PIPELINES
from cmspop.popularity.pipeline import POPULARITY
from cmspop.popularity.workspace import Workspace
from cmspop.settings import Settings
from cmspop.settings.credentials import read_destination
from cmspop.sources.streams import ACCESS_STREAMS

_PIPELINES = {pipeline.name: pipeline for pipeline in PIPELINES}


@click.command("step", hidden=True)
@click.argument("name", type=click.Choice([*_PIPELINES, *ACCESS_STREAMS, "map_sites", "export", "monit", "scrutiny"]))
@click.option("--date", "day", type=DAY, required=True)
@click.option("--run-id", required=True)
@click.option("--failure-file", type=click.Path(path_type=Path), help="Where to put a failure, as JSON, for Airflow.")
@click.option("--force", is_flag=True)
@click.option("--resend", is_flag=True)
@with_settings
def step(
    settings: Settings, name: str, day: date, run_id: str, failure_file: Path | None, force: bool, resend: bool
) -> None:
    """Run one task of a DAG."""
    _end_with_parent()
    try:
        _run(Workspace(settings, day, run_id), name, force, resend)
    except (CmspopError, OSError) as error:
        if failure_file:
            failure_file.write_bytes(msgspec.json.encode(as_cmspop_error(error).as_data()))
        raise


def _run(work: Workspace, name: str, force: bool, resend: bool) -> None:
    settings, day = work.settings, work.day
    if name in _PIPELINES:
        run_or_raise(settings, _PIPELINES[name], [day], force)
    elif name == "monit":
        from cmspop.monit.delivery import send_day

        destination = read_destination(settings.credentials)
        click.echo(send_day(PublishedDay.of(settings, POPULARITY, day), destination, resend, work.run_id))
    elif name == "scrutiny":
        from cmspop.reports.scrutiny_job import publish_scrutiny

        publish_scrutiny(settings, day)
    else:
        from cmspop.popularity import steps

        if name == "map_sites":
            steps.map_sites(work)
        elif name == "export":
            steps.export_csv(work, force)
        else:
            steps.aggregate_stream(work, ACCESS_STREAMS[name])


def _end_with_parent() -> None:
    """Airflow stops a task by killing spark-submit's JVM, which would leave this process running beside the retry."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            threading.Event().wait(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


COMMANDS = [step]
