"""No retry where one cannot help."""

from collections.abc import Iterator
from contextlib import contextmanager

from airflow.sdk.exceptions import AirflowFailException

from cmspop.errors import DataError, NeverReadyError


@contextmanager
def without_futile_retries() -> Iterator[None]:
    try:
        yield
    except (DataError, NeverReadyError) as error:
        raise AirflowFailException(str(error)) from None
