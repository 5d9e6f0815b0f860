"""The issue that `culprit --report` drafts for a package's maintainers."""

from collections.abc import Sequence

from harness.base.model.upgrade import Blamed

from . import markdown as md

_NO_OUTPUT = "(no output, and no error)"


def _title(blamed: Blamed) -> str:
    return f"# {md.text(blamed.package)} {blamed.first_bad} behaves differently from {blamed.last_good}"


def _describe_releases(blamed: Blamed) -> str:
    text = f"Our tests pass with {md.text(blamed.package)} {blamed.last_good}, and fail with {blamed.first_bad}."
    if blamed.fixed_in and blamed.broken_again_in:
        return f"{text} They pass with {blamed.fixed_in}, and fail again from {blamed.broken_again_in}."
    if blamed.fixed_in:
        return f"{text} They pass with {blamed.fixed_in}."
    if blamed.newest_bad not in (None, blamed.first_bad):
        return f"{text} They still fail with {blamed.newest_bad}."
    return text


def _describe_setting(blamed: Blamed, python: str) -> str:
    text = f"It was run on Linux, with Python {python}."
    if blamed.commit:
        text += f" The change came with commit {blamed.commit.hash}."
    return text


def issue_with_a_script(blamed: Blamed, script: str, old: str, new: str, python: str) -> str:
    """Draft an issue around a script. `old` and `new` are its output on the last good and the first bad release."""
    package = md.text(blamed.package)
    return md.document(
        _title(blamed),
        f"{_describe_releases(blamed)} This script shows the difference by itself:",
        md.block(script, "python"),
        f"With {package} {blamed.last_good}:",
        md.block(old or _NO_OUTPUT),
        f"With {package} {blamed.first_bad}:",
        md.block(new or _NO_OUTPUT),
        _describe_setting(blamed, python),
        "The script was made from calls that happened during our tests, so its values come from our tests.",
    )


def issue_without_a_script(blamed: Blamed, error: str, frames: Sequence[str], python: str) -> str:
    """Draft an issue around a test's error. `frames` are the frames of its traceback that are in the package."""
    package = md.text(blamed.package)
    if frames:
        traceback = [f"Its frames inside {package}, the innermost last:", md.block("\n".join(frames))]
    else:
        traceback = [f"Its traceback has no frame inside {package}."]
    return md.document(
        _title(blamed),
        f"{_describe_releases(blamed)} With {blamed.first_bad}, the error is:",
        md.block(error),
        *traceback,
        _describe_setting(blamed, python),
        "We have no script yet that shows this without our project. The error may hold values from our tests.",
    )
