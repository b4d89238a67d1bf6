"""A command for each daily pipeline."""

from collections.abc import Callable
from datetime import date
from typing import Any

import click

from cmspop.archive.finder import Finder
from cmspop.commands.common import DAYS, with_settings
from cmspop.daily.accounting import describe_replicas
from cmspop.daily.depositing import awaits_deposit, deposit
from cmspop.daily.pipeline import Pipeline
from cmspop.daily.published import PublishedDay
from cmspop.daily.running import run_days
from cmspop.daily.status import day_statuses
from cmspop.daily.summary import Summary
from cmspop.days import describe_days
from cmspop.errors import CmspopError, DataError, NotReadyError, describe_error
from cmspop.history.pipelines import PIPELINES
from cmspop.popularity.pipeline import POPULARITY
from cmspop.settings import DBS_INSTANCES, Settings, load_settings, override
from cmspop.sources.streams import ACCESS_STREAMS, chosen_streams

_Option = Callable[[Callable[..., None]], Callable[..., None]]
_DATE = [click.option("--date", "days", type=DAYS, required=True)]
_AGGREGATE_OPTIONS = [
    click.option(
        "--date", "days", type=DAYS, help="[default: the newest day that all streams have, unless it is done]"
    ),
    click.option("--streams", metavar="NAME,...", help=f"The streams to count, of {', '.join(ACCESS_STREAMS)}."),
    click.option("--aaa_hdir", "aaa_dir", metavar="PATH", help="The folder that holds AAA's YYYY/MM/DD."),
]


def _command(pipeline: Pipeline) -> click.Command:
    def run(
        settings: Settings,
        days: list[date] | None,
        fout: str | None,
        master: str | None,
        yarn: bool,
        force: bool,
        streams: str | None = None,
        **flags: Any,
    ) -> None:
        settings = override(settings, master="yarn" if yarn else master, **flags)
        if streams is not None:
            settings = override(settings, streams=tuple(streams.lower().replace(",", " ").split()), retired={})
        _run(settings, pipeline, fout, days or _newest_day_to_run(settings, pipeline.writing_to(fout)), force)

    options: list[_Option] = [
        *(_AGGREGATE_OPTIONS if pipeline is POPULARITY else _DATE),
        click.option("--fout", metavar="PATH", help=f"The output.  [default: ROOT/{pipeline.standard_path}]"),
        click.option("--inst", type=click.Choice(DBS_INSTANCES, case_sensitive=False), help="The DBS instance."),
        click.option("--master", metavar="URL", help="Spark's master.  [default: embedded]"),
        click.option("--yarn", is_flag=True, help="Run on YARN."),
        click.option("--force", is_flag=True, help="Replace a day that had more input or another DBS instance."),
    ]
    callback = with_settings(run)
    for option in reversed(options):
        callback = option(callback)
    return click.command(pipeline.command, help=pipeline.description)(callback)


def _newest_day_to_run(settings: Settings, pipeline: Pipeline) -> list[date]:
    finder, streams = Finder(settings), chosen_streams(settings)
    for day in sorted({day for stream in streams for day in stream.days(finder)}, reverse=True):
        if not finder.survey(pipeline.needed_streams(settings, day), day).missing:
            (published := PublishedDay.of(settings, pipeline, day)).recover()
            [status] = day_statuses(settings, pipeline, [day], sending=False)
            if status.state != "done" or awaits_deposit(settings, published):
                return [day]
            click.echo(f"{day}, the newest day that all streams have, is already done: {published.folder()}")
            return []
    names = ", ".join(stream.name for stream in streams)
    raise NotReadyError(f"no day has all of the streams {names} under {settings.root}")


def _run(settings: Settings, pipeline: Pipeline, fout: str | None, days: list[date], force: bool) -> None:
    """Run the days that can run, and then fail if any could not."""
    for day in days:
        pipeline.needs(settings, day)  # A mistyped stream is said once, and not for each day.
    due, failures = pipeline.due_days(Finder(settings), days), {}
    if idle := set(days).difference(due):
        click.echo(f"{describe_days(list(idle))}: nothing to do, as the archive has no {pipeline.title} then")
    for day, outcome in run_days(settings, chosen := pipeline.writing_to(fout), due, force):
        if isinstance(outcome, CmspopError):
            failures[day] = outcome
            continue
        _print_summary(outcome, folder := chosen.folder(settings, day))
        try:
            _deposit(pipeline, day, folder)
        except (CmspopError, OSError) as error:
            failures[day] = CmspopError(f"written, but not deposited: {describe_error(error)}")

    if failures and len(days) == 1:
        raise failures[days[0]]
    if failures:
        causes = [f"{day}: {error}".replace(f"{day}: {day}", str(day)) for day, error in sorted(failures.items())]
        kind = DataError if all(isinstance(error, DataError) for error in failures.values()) else CmspopError
        raise kind("\n".join([f"{len(failures)} of {len(days)} days failed:", *causes]))


def _print_summary(summary: Summary, folder: str) -> None:
    click.echo(f"{summary.day}: {summary.rows:,} rows in {folder}")
    for stream, counts in summary.streams.items():
        click.echo(
            f"  {stream}: {counts.records:,} records = {counts.counted:,} counted"
            f" + {counts.not_a_read:,} not a read + {counts.duplicate:,} duplicate"
            f" + {counts.uncatalogued:,} uncatalogued + {counts.unreadable:,} unreadable"
        )
        if giving := [f"{records:,} give their {field}" for field, records in counts.counted_with.items()]:
            click.echo(f"    of the counted, {', '.join(giving)}")
    if summary.replicas:
        click.echo(f"  {describe_replicas(summary.replicas)}")


def _deposit(pipeline: Pipeline, day: date, written_to: str) -> None:
    """By the settings file alone, without the flags, so that a trial never becomes the official export."""
    official = load_settings(click.get_current_context().params["config"])
    if official.outputs.export_destination is None:
        return
    if written_to != (folder := pipeline.folder(official, day)):
        click.echo(f"  not deposited: the settings file names {folder}")
    elif refusal := deposit(official, pipeline, day):
        click.echo(f"  not deposited: {refusal}")


COMMANDS = list(map(_command, PIPELINES))
