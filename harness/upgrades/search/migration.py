"""What helps to adapt the project to a release: its own line that fails, and the warning that came before. Pure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.inside.events import WORK

from .results import Failure

# A frame as Python prints it, or as pytest does for an error in conftest.py.
_FRAME = re.compile(r'(?m)^[ |]*File "([^"\n]+)", line (\d+), in (\S+)|^(\S+\.py):(\d+): in (\S+)')
_DEPRECATION = re.compile(r"(?i)deprecat|will be (removed|changed|dropped)|future (version|release)|no longer")


@dataclass(frozen=True)
class Frame:
    path: str
    line: int
    function: str


def _frames(traceback: str) -> list[Frame]:
    groups = (list(filter(None, found)) for found in _FRAME.findall(traceback))
    return [Frame(path, int(line), function) for path, line, function in groups]


def own_line(failure: Failure, files: Mapping[str, bytes]) -> tuple[str, str] | None:
    """Return the innermost "file:line" of the project in a failure's traceback, and the code that stands there."""
    for frame in reversed(_frames(failure.traceback)):
        name = frame.path.removeprefix(WORK + "/").removeprefix("./")
        if name in files:
            lines = files[name].decode(errors="replace").splitlines()
            return f"{name}:{frame.line}", "".join(lines[frame.line - 1 : frame.line]).strip()
    return None


def frames_within(failure: Failure, paths: Sequence[str]) -> list[str]:
    """Return the frames of a failure that lie in these installed files, the outermost first."""
    own = (frame for frame in _frames(failure.traceback) if frame.path in paths)
    return [f"{frame.path.rpartition('/site-packages/')[2]}:{frame.line} in {frame.function}" for frame in own]


def deprecation(warnings: Sequence[tuple[str, str]], place: str | None, failure: Failure) -> str | None:
    """Choose the warning that announced a failure: one from the failing line, or one about a name in the error."""
    announcing = [(where, text) for where, text in warnings if _DEPRECATION.search(text)]
    names = re.findall(r"""(?:attribute|name|argument|named) ['"`]([\w.]{4,})['"`]""", failure.error)
    by_name = [text for _, text in announcing if any(name in text for name in names)]
    return next(iter(by_name or [text for where, text in announcing if where == place]), None)
