"""The failures that users are told about in one short message, with no traceback."""


class CmspopError(Exception):
    """A failure whose message names the file or setting at fault."""


class DataError(CmspopError):
    """The input is damaged or implausible, so a retry on the same input fails the same way."""


class NotReadyError(CmspopError):
    """An input has not arrived yet."""


def describe_error(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
