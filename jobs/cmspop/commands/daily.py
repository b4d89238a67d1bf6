"""The commands of the three daily pipelines."""

from collections.abc import Callable
from datetime import date
from typing import Any

import click

from cmspop.archive.finder import Finder
from cmspop.commands.common import DAYS, with_settings
from cmspop.daily.depositing import deposit
from cmspop.daily.pipeline import DBS_CONDOR, PHEDEX, POPULARITY, Pipeline, is_stream
from cmspop.daily.replacing import check_replaceable
from cmspop.daily.summary import csv_parts
from cmspop.errors import CmspopError, DataError, NotReadyError, describe_error
from cmspop.settings import DBS_INSTANCES, Settings, override
from cmspop.storage import LOCAL
from cmspop.storage.publishing import recover


def daily_options(pipeline: Pipeline) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The options that all three share. All but `--force` reach the command as settings."""

    def decorate(run: Callable[..., None]) -> Callable[..., None]:
        def command(
            settings: Settings, fout: str | None, inst: str | None, master: str | None, yarn: bool, **rest: Any
        ) -> None:
            chosen = override(settings, inst=inst, master="yarn" if yarn else master)
            run(pipeline.writing_to(chosen, fout), **rest)

        command.__doc__ = run.__doc__
        decorated = with_settings(command)
        for option in (
            click.option("--force", is_flag=True, help="Replace a day that has more streams or another DBS instance."),
            click.option("--yarn", is_flag=True, help="Run on YARN."),
            click.option("--master", metavar="URL", help="Spark's master.  [default: embedded]"),
            click.option("--inst", type=click.Choice(DBS_INSTANCES, case_sensitive=False), help="The DBS instance."),
            click.option("--fout", metavar="PATH", help=f"The output.  [default: ROOT/{pipeline.standard_path}]"),
        ):
            decorated = option(decorated)
        return decorated

    return decorate


@click.command("aggregate")
@click.option("--date", "days", type=DAYS, help="[default: the newest day that all streams have, unless it is done]")
@click.option("--streams", metavar="NAME,...", help="The streams to count, of aaa, cmssw, crab and eos.")
@click.option("--aaa_hdir", metavar="PATH", help="The folder that holds AAA's YYYY/MM/DD.")
@daily_options(POPULARITY)
def aggregate(
    settings: Settings, days: list[date] | None, streams: str | None, aaa_hdir: str | None, force: bool
) -> None:
    """Count a day's accesses by stream, site and dataset."""
    settings = override(settings, aaa_dir=aaa_hdir)
    if streams is not None:
        settings = override(settings, streams=tuple(streams.lower().replace(",", " ").split()), retired={})
    if days is None:
        days = [_newest_day(settings)]
        recover(LOCAL, folder := POPULARITY.folder(settings, days[0]))
        if csv_parts(folder):
            click.echo(f"{days[0]}, the newest day that all streams have, is already done: {folder}")
            return

    _run_days(settings, POPULARITY, days, force)


@click.command("phedex")
@click.option("--date", "days", type=DAYS, required=True)
@daily_options(PHEDEX)
def phedex(settings: Settings, days: list[date], force: bool) -> None:
    """Sum a day's replicas on disk, from PhEDEx or Rucio."""
    _run_days(settings, PHEDEX, days, force)


@click.command("dbs-condor")
@click.option("--date", "days", type=DAYS, required=True)
@daily_options(DBS_CONDOR)
def dbs_condor(settings: Settings, days: list[date], force: bool) -> None:
    """Sum a day's finished HTCondor jobs by dataset, campaign, era, release and task type."""
    _run_days(settings, DBS_CONDOR, days, force)


def _newest_day(settings: Settings) -> date:
    finder = Finder(settings)
    candidates = sorted({day for stream in settings.streams for day in finder.days_of(stream)}, reverse=True)
    for day in candidates:
        needs = [need for need in POPULARITY.needs(settings, day) if is_stream(need)]
        missing = finder.survey(needs, day)[1]
        if not missing:
            return day
    raise NotReadyError(f"no day has all of the streams {', '.join(settings.streams)} under {settings.root}")


def _run_days(settings: Settings, pipeline: Pipeline, days: list[date], force: bool) -> None:
    """Run the days that can run, and then fail if any could not."""
    finder = Finder(settings)
    ready, failures = {}, {}
    for day in days:
        for table in pipeline.tables:
            recover(LOCAL, pipeline.folder(settings, day, table))
        try:
            inputs = finder.find(pipeline.needs(settings, day), day)
            if not force:
                check_replaceable(settings, pipeline, day)
            ready[day] = inputs
        except CmspopError as error:
            failures[day] = error

    if ready:
        from cmspop.daily.running import run_job

    for day, outcome in run_job(pipeline, settings, ready, force) if ready else ():
        if isinstance(outcome, CmspopError):
            failures[day] = outcome
            continue
        click.echo(f"{day}: {outcome.rows:,} rows in {pipeline.folder(settings, day)}")
        for stream, counts in outcome.streams.items():
            click.echo(
                f"  {stream}: {counts.records:,} records = {counts.counted:,} counted"
                f" + {counts.not_a_read:,} not a read + {counts.duplicate:,} duplicate"
                f" + {counts.uncatalogued:,} uncatalogued + {counts.unreadable:,} unreadable\n    of the counted, "
                + ", ".join(f"{records:,} give their {field}" for field, records in counts.counted_with.items())
            )
        try:
            deposit(settings, pipeline, day)
        except (CmspopError, OSError) as error:
            failures[day] = CmspopError(f"written, but not deposited: {describe_error(error)}")

    if failures and len(days) == 1:
        raise failures[days[0]]
    if failures:
        causes = [f"{day}: {error}".replace(f"{day}: {day}", str(day)) for day, error in sorted(failures.items())]
        kind = DataError if all(isinstance(error, DataError) for error in failures.values()) else CmspopError
        raise kind("\n".join([f"{len(failures)} of {len(days)} days failed:", *causes]))


COMMANDS = [aggregate, phedex, dbs_condor]
