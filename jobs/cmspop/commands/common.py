"""What every command shares: `--root`, `--config`, `--verbose`, the way days are typed, and the way it fails."""

import functools
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

from cmspop.days import parse_day, parse_days
from cmspop.errors import CmspopError, describe_error
from cmspop.settings import CONFIG_VARIABLE, load_settings


class Parsed(click.ParamType[Any]):
    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._parse(value)
        except CmspopError as error:
            self.fail(str(error), param, ctx)


DAY = Parsed("day", parse_day)
DAYS = Parsed("day[-day]", parse_days)


def _given_here_or_earlier(context: click.Context, option: click.Parameter, value: object) -> object:
    is_given = value is not None and value is not False
    return value if is_given or context.parent is None else context.parent.params.get(str(option.name), value)


_option = functools.partial(click.option, callback=_given_here_or_earlier)
_ROOT = _option("--root", metavar="PATH", help="Put before CERN's standard paths.  [default: hdfs:///]")
_CONFIG = _option("--config", metavar="FILE", help=f"The settings file.  [default: ${CONFIG_VARIABLE}]")
_VERBOSE = _option("--verbose", is_flag=True, help="Log each step, with Spark's own log and tracebacks.")


def shared_options(group: Callable[..., None]) -> Callable[..., None]:
    """Let the shared options stand before a subcommand too. The last one given wins.

    Either way, the subcommand finds the value in its own `click.Context.params`.
    """
    return _ROOT(_CONFIG(_VERBOSE(group)))


def with_plain_errors(run: Callable[..., None]) -> Callable[..., None]:
    """Add `--verbose`, set up logging, and report a failure as one message without a traceback."""

    @_VERBOSE
    @functools.wraps(run)
    def command(verbose: bool, **options: Any) -> None:
        # Libraries also raise what they log.
        logging.basicConfig(format="%(levelname)s: %(message)s", level=logging.CRITICAL)
        logging.getLogger("cmspop").setLevel(logging.DEBUG if verbose else logging.WARNING)
        try:
            run(**options)
        except BrokenPipeError:
            raise  # click ends quietly when the reader, such as `head`, has had enough.
        except (CmspopError, OSError) as error:
            logging.getLogger("cmspop").debug("The failure in full", exc_info=True)
            failure = click.ClickException(describe_error(error))
            failure.exit_code = getattr(error, "exit_code", 1)  # type: ignore[misc]
            raise failure from None

    return command


def with_settings(run: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options, and call `run` with the settings as its first argument."""

    @_ROOT
    @_CONFIG
    @with_plain_errors
    @functools.wraps(run)
    def command(root: str | None, config: str | None, **options: Any) -> None:
        run(load_settings(config, root=root), **options)

    return command


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text is never cut short or reformatted, so that names can be copied. Numbers align to the right."""
    from tabulate import tabulate

    table = list(rows)
    numeric = [any(isinstance(cell, int | float) for cell in column) for column in zip(*table, strict=True)]
    sides = ["right" if is_number else "left" for is_number in numeric]
    click.echo(tabulate([map(_as_text, row) for row in table], header, disable_numparse=True, colalign=sides))


def _as_text(cell: object) -> str:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return f"{cell:,}"
    # Control characters in a record's text must not drive the terminal.
    return "-" if cell is None else "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(cell))
