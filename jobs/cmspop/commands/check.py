"""`cmspop check`."""

import functools
import posixpath
import sys
from collections.abc import Callable, Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from cmspop.commands.common import with_settings
from cmspop.days import today
from cmspop.settings import Settings

if TYPE_CHECKING:
    from cmspop.operations.check import Finding


def _even_with_bad_settings(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def tolerant(**options: Any) -> None:
        from cmspop.operations.check import Finding, check_java

        try:
            command(**options)
        except click.ClickException as error:
            rest = Finding("skipped", "all else", "it depends on the settings")
            _report([Finding("FAIL", "settings", error.message), check_java(), rest])

    return tolerant


@click.command("check")
@_even_with_bad_settings
@with_settings
def check(settings: Settings) -> None:
    """Try each part of the installation, and say how to mend those that fail. It changes and sends nothing."""
    from cmspop.operations.check import Finding, check_installation

    findings = check_installation(settings, {"reports": _reports_folder, "yearly merge": _yearly_merge_folder})
    _report(chain([Finding("OK", "settings", f"the root is {settings.root}")], findings))


def _reports_folder(settings: Settings) -> str:
    from cmspop.reports.layout import COLD

    return posixpath.dirname(COLD.folder(settings, today()))


def _yearly_merge_folder(settings: Settings) -> str | None:
    from cmspop.settings.local_disk import yearly_folder

    return str(yearly_folder(settings)) if settings.phedex_local_dir else None


def _report(findings: Iterable["Finding"]) -> None:
    """Each line is printed as soon as it is known, because some take minutes."""
    failed = False
    for finding in findings:
        click.echo(f"{finding.verdict:8}{finding.subject:22} {' '.join(finding.detail.split())}")
        failed |= finding.verdict == "FAIL"
    if failed:
        sys.exit(1)


@click.command("prepare-spark")
@with_settings
def prepare_spark(settings: Settings) -> None:
    """Let Spark start faster. Run it once after installing or upgrading cmspop or Java."""
    from cmspop.operations.prepare_spark import prepare_spark

    click.echo(f"Wrote {prepare_spark()}")


COMMANDS = [check, prepare_spark]
