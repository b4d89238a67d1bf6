"""`cmspop status` and `cmspop backfill`."""

from collections import Counter
from contextlib import closing
from datetime import date
from typing import TYPE_CHECKING

import click
import msgspec

from cmspop.commands.common import DAY, DAYS, print_table, with_settings
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.status import day_statuses
from cmspop.days import ONE_DAY, days_between, days_ending, today
from cmspop.errors import CmspopError
from cmspop.history.pipelines import PIPELINES
from cmspop.settings import Settings

if TYPE_CHECKING:
    from cmspop.operations.plan import Action

_dag_option = click.option(
    "--dag",
    "dag_ids",
    multiple=True,
    type=click.Choice([pipeline.dag_id for pipeline in PIPELINES]),
    help="Only this DAG; may be repeated.",
)


def _chosen(dag_ids: tuple[str, ...]) -> list[Pipeline]:
    return [pipeline for pipeline in PIPELINES if not dag_ids or pipeline.dag_id in dag_ids]


@click.command("status")
@click.option("--date", "days", type=DAYS, help="[default: the 14 days to yesterday]")
@_dag_option
@click.option("--json", "as_json", is_flag=True, help="Print a list of objects, with each stream's counts.")
@with_settings
def status(settings: Settings, days: list[date] | None, dag_ids: tuple[str, ...], as_json: bool) -> None:
    """Show each day's state, and why."""
    days = days or days_ending(today() - ONE_DAY, 14)
    found = [(pipeline, day) for pipeline in _chosen(dag_ids) for day in day_statuses(settings, pipeline, days)]
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode([day for _, day in found])))
        return
    rows = [
        row
        for pipeline, day in found
        for row in _rows(
            settings, (pipeline.dag_id, day.day, day.state, day.rows), day.reason, *(flag.message for flag in day.flags)
        )
    ]
    print_table(["DAG", "day", "state", "rows", "why"], rows)


@click.command("backfill")
@click.option("--from", "first", type=DAY, required=True)
@click.option("--to", "last", type=DAY, required=True)
@_dag_option
@click.option("--dry-run", is_flag=True, help="Only say what would be done.")
@with_settings
def backfill(settings: Settings, first: date, last: date, dag_ids: tuple[str, ...], dry_run: bool) -> None:
    """Run the days that are missed, failed, stale or unsent, in Airflow."""
    from cmspop.operations.airflow_api import AirflowApi
    from cmspop.operations.backfill import check_can_run, follow, start
    from cmspop.operations.plan import plan

    days, pipelines = days_between(first, last), _chosen(dag_ids)
    if dry_run and not settings.airflow.username:  # The files alone say which days are due.
        _report(
            settings, [action for pipeline in pipelines for action in plan(settings, pipeline, days, [], False)], True
        )
        return
    with closing(AirflowApi(settings.airflow)) as api:
        actions = [
            action
            for pipeline in pipelines
            for action in plan(settings, pipeline, days, api.runs(pipeline.dag_id), unattended=False)
        ]
        if not dry_run:
            check_can_run(api, actions)
            actions = follow(api, [start(api, action) for action in actions])
    _report(settings, actions, dry_run)
    if not dry_run and (failed := [action for action in actions if action.run and action.run.state == "failed"]):
        raise CmspopError(
            f"{len(failed)} of the runs failed: see `cmspop status`, or their logs at {settings.airflow.url}"
        )


def _report(settings: Settings, actions: list["Action"], dry_run: bool) -> None:
    if not actions:
        click.echo("Every day is done.")
        return
    rows, results = [], []
    for action in actions:
        ran = action.run.state if action.run and not dry_run else "to run"
        result = "left" if action.kind == "leave" else ran
        detail = action.why_left or f"{action.kind} {action.run.dag_run_id if action.run else 'a run'}"
        rows += _rows(settings, (action.pipeline.dag_id, action.status.day, action.status.state, result), detail)
        results.append(result)
    print_table(["DAG", "day", "was", "result", "detail"], rows)
    click.echo("\n" + ", ".join(f"{count} {result}" for result, count in Counter(results).items()))


def _rows(settings: Settings, cells: tuple[object, ...], *reasons: str) -> list[tuple[object, ...]]:
    """A line for each reason, with the root left out of its paths, so that the table fits a terminal."""
    root = settings.under_root("").removesuffix("/")
    first, *more = "; ".join(filter(None, reasons)).replace(f" {root}/", " ROOT/").split("; ")
    return [(*cells, first), *((*[""] * len(cells), reason) for reason in more)]


COMMANDS = [status, backfill]
