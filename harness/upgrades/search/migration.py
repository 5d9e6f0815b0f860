"""Hints for adapting the project to a release: its own line that fails, and the warning that came before. Pure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.inside.events import WORK

from .results import Failure

# Python prints a frame as `File "app.py", line 2, in start`, after "|" in an exception group.
# For an error in conftest.py, pytest prints it as `app.py:2: in start`.
_FRAME = re.compile(r'(?m)^[ |]*File "([^"\n]+)", line (\d+), in (\S+)|^(\S+\.py):(\d+): in (\S+)')
_DEPRECATION = re.compile(r"(?i)deprecat|will be (removed|changed|dropped)|future (version|release)|no longer")
# Finds "warm_up" in "'App' object has no attribute 'warm_up'".
_NAME_IN_ERROR = re.compile(r"""(?:attribute|name|argument|named) ['"`]([\w.]{4,})['"`]""")


@dataclass(frozen=True)
class _Frame:
    path: str
    line: int
    function: str


def _frames(traceback: str) -> list[_Frame]:
    frames = []
    for groups in _FRAME.findall(traceback):
        # The three groups of the form that did not match are empty.
        path, line, function = (group for group in groups if group)
        frames.append(_Frame(path, int(line), function))
    return frames


def failing_project_line(failure: Failure, files: Mapping[str, bytes]) -> tuple[str, str] | None:
    """Return the innermost "file:line" of the project in a failure's traceback, and the code on that line."""
    for frame in reversed(_frames(failure.traceback)):
        name = frame.path.removeprefix(WORK + "/").removeprefix("./")
        if name in files:
            lines = files[name].decode(errors="replace").splitlines()
            # The slice is empty if the file has no such line.
            code = "".join(lines[frame.line - 1 : frame.line])
            return f"{name}:{frame.line}", code.strip()
    return None


def frames_within(failure: Failure, paths: Sequence[str]) -> list[str]:
    """Describe the frames of a failure that are in these installed files, the outermost first."""
    descriptions = []
    for frame in _frames(failure.traceback):
        if frame.path in paths:
            short_path = frame.path.rpartition("/site-packages/")[2]
            descriptions.append(f"{short_path}:{frame.line} in {frame.function}")
    return descriptions


def deprecation_warning(warnings: Sequence[tuple[str, str]], failing_line: str | None, failure: Failure) -> str | None:
    """Choose the warning that announced a failure: one about a name in the error, or else one from the failing line.

    Each warning is a "file:line" and a text.
    """
    deprecations = [(place, text) for place, text in warnings if _DEPRECATION.search(text)]
    names = _NAME_IN_ERROR.findall(failure.error)
    for _, text in deprecations:
        if any(name in text for name in names):
            return text
    for place, text in deprecations:
        if place == failing_line:
            return text
    return None
