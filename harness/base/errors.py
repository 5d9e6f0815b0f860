"""The errors that end a command, and the exit statuses.

A message says what went wrong, why, and what to do about it.
"""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

# Exit statuses that are not errors. Each error class has its own in `status`.
VERDICT_CHANGED = 1  # A verdict changed.
COULD_NOT_TELL = 125  # To `git bisect run`, this means "skip".
INTERRUPTED = 130

# The "user:token@" in https://user:token@example.org/simple.
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


def without_credentials(text: str) -> str:
    """Remove the user name and password from every URL in a text."""
    return _URL_CREDENTIALS.sub("", text)


class HarnessError(Exception):
    """The base of all errors that end a command. `status` is the command's exit status."""

    status = 3

    def __init__(self, message: str) -> None:
        super().__init__(without_credentials(message))


class InputError(HarnessError):
    """A recipe, flag, setting or candidate cannot be used as given."""

    status = 2


class RecipeError(InputError):
    """A recipe has a mistake on a known line."""

    def __init__(self, path: object, line: int, cause: str) -> None:
        super().__init__(f"{path}:{line}: {cause}")
        self.cause = cause


class NoSuchPackage(InputError):
    """The index does not have a package. It may have it later, or another index may have it."""


class RecordError(InputError):
    """A record or lock is damaged, or has a newer format. The file is left unchanged."""


class MachineError(HarnessError):
    """An infrastructure error, in the engine, the index or the disk. It never becomes a verdict."""


class EngineUnavailable(MachineError):
    """The engine does not answer, or cannot work on this machine."""


class ImageGone(MachineError):
    """An image was removed between its build and its run."""


class SourceError(MachineError):
    """An index, registry or channel refused a request, stalled or sent a wrong reply."""


class Refused(SourceError):
    """A server accepts our credentials, but does not allow the request."""


class Unreachable(SourceError):
    """No connection could be made at all, as on a machine that is offline."""


class Stopped(MachineError):
    """A thread's work was cancelled because the invocation is ending."""


class Untestable(Exception):
    """A cell cannot be installed or run on this machine. That is a verdict, so it does not end the command."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


def disk_error(error: OSError) -> MachineError:
    """Convert an error of the operating system into one that names the file, with advice if the disk is full."""
    place = error.filename or "writing a file"
    message = f"{place}: {error.strerror or error}."
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        message += " Free some space (`repro prune` helps), then run the command again."
    return MachineError(message)


@contextmanager
def as_machine_error() -> Iterator[None]:
    """Raise any OSError of the block as a MachineError."""
    try:
        yield
    except OSError as error:
        raise disk_error(error) from error
