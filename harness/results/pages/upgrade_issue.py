"""The issue that `culprit --report` drafts for a package's maintainers."""

from collections.abc import Sequence

from harness.base.model.upgrade import Blamed

from . import markdown as md


def _title(blamed: Blamed) -> str:
    return f"# {md.text(blamed.package)} {blamed.first_bad} behaves differently from {blamed.last_good}"


def _releases(blamed: Blamed) -> str:
    said = f"Our tests pass with {md.text(blamed.package)} {blamed.last_good}, and fail with {blamed.first_bad}."
    if blamed.fixed_in:
        again = f", and fail again from {blamed.broken_again_in}" if blamed.broken_again_in else ""
        return f"{said} They pass with {blamed.fixed_in}{again}."
    if blamed.newest_bad not in (None, blamed.first_bad):
        return f"{said} They still fail with {blamed.newest_bad}."
    return said


def _setting(blamed: Blamed, python: str) -> str:
    commit = f" The change came with commit {blamed.commit.hash}." if blamed.commit else ""
    return f"It was run on Linux, with Python {python}.{commit}"


def issue_with_a_script(blamed: Blamed, script: str, old: str, new: str, python: str) -> str:
    name = md.text(blamed.package)
    return md.document(
        _title(blamed),
        f"{_releases(blamed)} This script shows the difference by itself:",
        md.block(script, "python"),
        f"With {name} {blamed.last_good}:",
        md.block(old or "(no output, and no error)"),
        f"With {name} {blamed.first_bad}:",
        md.block(new or "(no output, and no error)"),
        _setting(blamed, python),
        "The script is made of the calls that our tests lead to, so its values came from our tests.",
    )


def issue_without_a_script(blamed: Blamed, error: str, frames: Sequence[str], python: str) -> str:
    name = md.text(blamed.package)
    where = [f"Its frames inside {name}, the innermost last:", md.block("\n".join(frames))]
    return md.document(
        _title(blamed),
        f"{_releases(blamed)} With {blamed.first_bad}, the error is:",
        md.block(error),
        *(where if frames else [f"Its traceback has no frame inside {name}."]),
        _setting(blamed, python),
        "We have no script yet that shows this without our project. The error may hold values from our tests.",
    )
