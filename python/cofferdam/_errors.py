"""The errors that calls raise. Each is a `CofferdamError`, and some are built-in errors as well."""

import errno
from typing import Any


class CofferdamError(Exception):
    """cofferdam could not do what was asked. A command that fails does not raise this.

    `cause` says what went wrong, and `hint` what to do about it.
    """

    def __init__(self, cause: str, hint: str | None = None) -> None:
        super().__init__(f"{cause}; {hint}" if hint else cause)
        self.cause = cause
        self.hint = hint


class NotFoundError(CofferdamError, FileNotFoundError):
    """There is no such file, sandbox, checkpoint or process."""

    errno = errno.ENOENT


class AlreadyExistsError(CofferdamError, FileExistsError):
    """The path or the name is taken."""

    errno = errno.EEXIST


class PermissionDeniedError(CofferdamError, PermissionError):
    """The sandbox may not do that to the path, or the path is read-only."""

    errno = errno.EACCES


class IsFolderError(CofferdamError, IsADirectoryError):
    """A file was expected, and the path is a folder."""

    errno = errno.EISDIR


class NotFolderError(CofferdamError, NotADirectoryError):
    """A folder was expected, and the path is something else."""

    errno = errno.ENOTDIR


class TooLargeError(CofferdamError):
    """The file is too large for `read`. `read_stream` takes any size."""


class OutOfSpaceError(CofferdamError, OSError):
    """A disk is full, or a quota is used up."""

    errno = errno.ENOSPC


class TimedOutError(CofferdamError, TimeoutError):
    """A file operation took too long. A command that runs out of time does not raise this."""


class StoppedError(CofferdamError):
    """The sandbox has stopped or is closed, or the process has ended."""


ERRORS_BY_KIND: dict[str, type[CofferdamError]] = {
    "not_found": NotFoundError,
    "already_exists": AlreadyExistsError,
    "permission_denied": PermissionDeniedError,
    "is_folder": IsFolderError,
    "not_folder": NotFolderError,
    "too_large": TooLargeError,
    "out_of_space": OutOfSpaceError,
    "timed_out": TimedOutError,
    "stopped": StoppedError,
}


def parse_error(error: dict[str, Any]) -> CofferdamError:
    """Return the error for a reply of the bridge."""
    error_type = ERRORS_BY_KIND.get(error.get("kind", ""), CofferdamError)
    return error_type(error["cause"], error["hint"])
