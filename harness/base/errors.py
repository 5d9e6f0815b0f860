"""Every error that ends a command, with its exit status. A message names the thing, the cause and the way out."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

NEWS = 1
# To `git bisect run`, this means "skip".
COULD_NOT_TELL = 125
INTERRUPTED = 130


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


class HarnessError(Exception):
    status = 3

    def __init__(self, message: str) -> None:
        super().__init__(without_credentials(message))


class InputError(HarnessError):
    """A recipe, flag, setting or candidate that cannot be used as given."""

    status = 2


class RecipeError(InputError):
    def __init__(self, path: object, line: int, cause: str) -> None:
        super().__init__(f"{path}:{line}: {cause}")
        self.cause = cause


class NoSuchPackage(InputError):
    """The index lacks a package. It may have it another time, or another index may."""


class RecordError(InputError):
    """A record or lock that is damaged, or of a newer format. It is left as it is."""


class MachineError(HarnessError):
    """Trouble of ours: the engine, the index or the disk. It is never a verdict."""


class EngineUnavailable(MachineError):
    """The engine does not answer, or cannot work on this machine."""


class ImageGone(MachineError):
    """An image was removed between its build and its run."""


class SourceError(MachineError):
    """An index, registry or channel refused us, stalled or sent something wrong."""


class Refused(SourceError):
    """A server knows us, and does not allow what we asked."""


class Unreachable(SourceError):
    """No connection could be made at all, as on a machine that is offline."""


class Stopped(MachineError):
    """Work in a thread was cut short because the invocation is ending."""


class Untestable(Exception):
    """A cell cannot exist here. That is a verdict, so it does not end the command."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


def disk_trouble(error: OSError) -> MachineError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    advice = " Free some space (`repro prune` helps), then add --resume." if full else ""
    return MachineError(f"{error.filename or 'writing a file'}: {error.strerror or error}.{advice}")


@contextmanager
def as_machine_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise disk_trouble(error) from error
