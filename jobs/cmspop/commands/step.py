"""`cmspop step`: what the DAGs' Spark tasks run under spark-submit."""

import os
import threading
from datetime import date

import click

from cmspop.archive.finder import Finder
from cmspop.commands.common import DAY, with_settings
from cmspop.daily.pipeline import PIPELINES, POPULARITY
from cmspop.errors import CmspopError
from cmspop.popularity.workspace import Workspace
from cmspop.settings import STREAMS, Settings


@click.command("step", hidden=True)
@click.argument(
    "name", type=click.Choice([*STREAMS, "map_sites", "export", "monit", "phedex", "dbs_condor", "scrutiny"])
)
@click.option("--date", "day", type=DAY, required=True)
@click.option("--run-id", required=True)
@click.option("--force", is_flag=True)
@click.option("--resend", is_flag=True)
@with_settings
def step(settings: Settings, name: str, day: date, run_id: str, force: bool, resend: bool) -> None:
    """Run one task of a DAG."""
    _end_with_parent()
    if name == "monit":
        from cmspop.monit.credentials import read_destination
        from cmspop.monit.delivery import send_day

        click.echo(send_day(POPULARITY.folder(settings, day), read_destination(settings.credentials), resend))
    elif name == "scrutiny":
        from cmspop.reports.scrutiny_job import publish_scrutiny

        publish_scrutiny(settings, day)
    elif pipeline := next((pipeline for pipeline in PIPELINES if pipeline.name == name), None):
        from cmspop.daily.running import run_job

        for _, outcome in run_job(
            pipeline, settings, {day: Finder(settings).find(pipeline.needs(settings, day), day)}, force
        ):
            if isinstance(outcome, CmspopError):
                raise outcome
    else:
        from cmspop.popularity import steps

        work = Workspace(settings, day, run_id)
        if name == "map_sites":
            steps.map_sites(work)
        elif name == "export":
            steps.export_csv(work, force)
        else:
            steps.aggregate_stream(work, name)


def _end_with_parent() -> None:
    """Airflow stops a task by killing spark-submit's JVM, which would leave this process running beside the retry."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            threading.Event().wait(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


COMMANDS = [step]
