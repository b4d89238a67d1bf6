"""The failures that users are told about in one short message, with no traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class CmspopError(Exception):
    """A failure whose message names the file or setting at fault."""

    exit_code = 1

    def as_data(self) -> dict[str, Any]:
        """For another process, which makes the same kind of failure of it with `from_data`."""
        return {"kinds": [kind.__name__ for kind in type(self).__mro__], "message": str(self)}

    @staticmethod
    def from_data(data: dict[str, Any]) -> "CmspopError":
        kinds = (kind for kind in (DataError, NeedsResendError, NeverReadyError) if kind.__name__ in data["kinds"])
        return next(kinds, CmspopError)(data["message"])


class DataError(CmspopError):
    """The input is damaged or implausible, so a retry on the same input fails the same way."""

    exit_code = 65

    def __init__(self, message: str, path: str | None = None) -> None:
        """`path` is the file or folder at fault, if there is just one. It tells which input must be mended."""
        super().__init__(message)
        self.path = path

    @property
    def causes(self) -> list["DataError"]:
        return [self]

    def lies_in(self, folder: str) -> bool:
        return self.path is not None and f"{self.path}/".startswith(f"{folder}/")


class DataErrors(DataError):
    """Several inputs are damaged."""

    def __init__(self, causes: list[DataError]) -> None:
        super().__init__("; ".join(map(str, causes)))
        self._causes = causes

    @property
    def causes(self) -> list[DataError]:
        return self._causes


def raise_damage(errors: Iterable[DataError]) -> None:
    """Raise them all as one, if there are any."""
    if causes := list({str(cause): cause for error in errors for cause in error.causes}.values()):
        raise causes[0] if len(causes) == 1 else DataErrors(causes)


class LostWorkError(CmspopError):
    """Something that a run had kept is gone or damaged. The next run makes it again."""


class NeedsResendError(CmspopError):
    """The day has changed since MONIT received it, and only a person may decide to send it again."""

    exit_code = 3


class NotReadyError(CmspopError):
    """An input has not arrived yet."""


class NeverReadyError(NotReadyError):
    """An input has expired or was never made, so waiting for it is futile."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A write to an open file fails with no name, so a full disk would not say which disk it is."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


def describe_error(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)


def parser_complaint(error: Exception) -> str:
    """It quotes the file, whose bytes must not drive the terminal."""
    return ascii(str(error).partition("\n\n")[0][:200])[1:-1]


def as_cmspop_error(error: CmspopError | OSError) -> CmspopError:
    return error if isinstance(error, CmspopError) else CmspopError(describe_error(error))
