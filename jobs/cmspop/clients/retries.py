"""Trying again after a failure that may pass."""

from collections.abc import Callable
from typing import TypeVar

import tenacity

T = TypeVar("T")


def with_retries(action: Callable[[], T], may_pass: Callable[[BaseException], bool], attempts: int = 6) -> T:
    """Pauses double from 0.2 s, so six attempts span about six seconds. The last failure is raised as it is."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(may_pass),
        stop=tenacity.stop_after_attempt(attempts),
        wait=tenacity.wait_exponential(0.2) + tenacity.wait_random(0, 0.1),  # Rivals must not retry in step.
        reraise=True,
    )(action)
