"""Progress on a terminal. Anywhere else, such as in a task's log, each step is one log line."""

import logging
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
log = logging.getLogger(__name__)


@contextmanager
def step(description: str) -> Iterator[Callable[[int, int], None]]:
    """Show `description` while the block runs. The block may report `(done, total)` to fill a bar."""
    log.info(description)
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

    text = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), text, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    ) as display:
        task = display.add_task(description, total=None)
        yield lambda done, total: display.update(task, completed=done, total=total)


def track(items: Collection[T], description: str) -> Iterator[T]:
    with step(description) as report:
        for done, item in enumerate(items):
            report(done, len(items))
            yield item
