"""The failures that users are told about in one short message, with no traceback."""


class CmspopError(Exception):
    """A failure whose message names the file or setting at fault."""

    exit_code = 1


class DataError(CmspopError):
    """The input is damaged or implausible, so a retry on the same input fails the same way."""

    exit_code = 65


class NeedsResendError(CmspopError):
    """The day has changed since MONIT received it, and only a person may decide to send it again."""

    exit_code = 3


class NotReadyError(CmspopError):
    """An input has not arrived yet."""


def describe_error(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
