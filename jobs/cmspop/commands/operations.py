"""`cmspop status` and `cmspop backfill`."""

from collections import Counter
from contextlib import closing
from datetime import date
from typing import TYPE_CHECKING

import click
import msgspec

from cmspop.commands.common import DAY, DAYS, print_table, with_settings
from cmspop.daily.accounting import describe_replicas
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.status import DayStatus, day_statuses
from cmspop.days import ONE_DAY, days_between, days_ending, describe_days, today
from cmspop.errors import CmspopError
from cmspop.history.pipelines import PIPELINES
from cmspop.settings import Settings

if TYPE_CHECKING:
    from cmspop.operations.plan import Action

_NEEDS_A_PERSON = 3  # Not 1, which says that the days could not be looked at.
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
@click.option("--prometheus", is_flag=True, help="Print metrics in Prometheus's text format.")
@click.option("--check", is_flag=True, help=f"Exit with {_NEEDS_A_PERSON} if a day needs a person.")
@with_settings
def status(
    settings: Settings, days: list[date] | None, dag_ids: tuple[str, ...], as_json: bool, prometheus: bool, check: bool
) -> None:
    """Show each day's state, and why."""
    if as_json and prometheus:
        raise click.UsageError("give --json or --prometheus, not both")
    days = days or days_ending(today() - ONE_DAY, 14)
    found = {pipeline: day_statuses(settings, pipeline, days) for pipeline in _chosen(dag_ids)}
    if prometheus:
        from cmspop.operations.health import metrics

        click.echo(metrics(settings, found), nl=False)
    elif as_json:
        click.echo(msgspec.json.format(msgspec.json.encode([day for statuses in found.values() for day in statuses])))
    else:
        _print_statuses(settings, found)
    if check:
        _exit_if_a_person_is_needed(settings, found)


def _print_statuses(settings: Settings, found: dict[Pipeline, list[DayStatus]]) -> None:
    rows = []
    for pipeline, statuses in found.items():
        for day in statuses:
            cells = (pipeline.dag_id, day.day, day.state, day.rows)
            replicas = [describe_replicas(day.replicas)] if day.replicas else []
            rows += _rows(settings, cells, day.reason, *replicas, *(flag.message for flag in day.flags))
    print_table(["DAG", "day", "state", "rows", "why"], rows)


def _exit_if_a_person_is_needed(settings: Settings, found: dict[Pipeline, list[DayStatus]]) -> None:
    from cmspop.operations.health import needing_a_person

    days_by_reason: dict[tuple[str, str], list[date]] = {}
    for pipeline, statuses in found.items():
        for status, reason in needing_a_person(settings, statuses):
            days_by_reason.setdefault((pipeline.dag_id, reason), []).append(status.day)
    for (dag_id, reason), days in days_by_reason.items():
        click.echo(f"Needs a person: {dag_id} {describe_days(days)}: {reason}", err=True)
    if days_by_reason:
        raise SystemExit(_NEEDS_A_PERSON)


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
