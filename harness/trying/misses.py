"""A miss is an answer too: what was tried, what is missing, the next command, and a few lines for the reporter."""

import shlex
from collections.abc import Iterator

from ..reading.obstacles import other_platform
from ..reading.outcomes import Did
from ..text import one_line
from .bench import MOST_RUNS
from .case import Case
from .findings import Attempt, NotShown

_MOST_ATTEMPTS = 6


def flag_for(did: Did) -> str:
    """The flag that makes an outcome the symptom."""
    if did.error:
        return f"--raises {shlex.quote(did.error.name)}"
    for warning in did.warnings[:1] if did.text.strip() in ("", "None") else ():
        return f"--{'output' if warning.where else 'warns'} {shlex.quote(warning.name)}"
    lines = [line.strip() for line in did.text.splitlines() if line.strip()] or ["None"]
    return f"--prints={shlex.quote(one_line(max(lines, key=len), 2000)[:100])}"


def _did(attempt: Attempt) -> str:
    if not attempt.did:
        return f"could not be run ({one_line(attempt.obstacle, 400)})"
    return f"`{one_line(attempt.statement, 100)}` gave: {one_line(attempt.did.in_words(), 200)}"


def _headline(case: Case, miss: NotShown) -> str:
    if miss.contradicted_by:
        return (
            f"{case.subject} {miss.contradicted_by}, which the report calls good, does the same, so nothing is claimed."
        )
    if miss.is_cut_short:
        return f"No reading stood within {MOST_RUNS} runs, so nothing is claimed."
    if case.evidence.errors:
        return f"No run showed {one_line(case.evidence.errors[-1], 200)}, so nothing is claimed."
    return "No run showed a bug, and no release was seen to change what the code does, so nothing is claimed."


def _way_on(case: Case, miss: NotShown) -> tuple[str, str]:
    """The one thing that is missing, and the flags that would supply it."""
    did = next((one.did for one in miss.attempts if one.did), None)
    if not did:
        return "a release that can be installed", f"--with '{case.subject}==VERSION' --python X.Y"
    if did.error and did.error.missing_module:
        return f"the module `{one_line(did.error.missing_module, 60)}`", "--pin PACKAGE"
    if did.error and did.error.name == "FileNotFoundError":
        return "a file that the code reads", "--file PATH"
    if miss.contradicted_by:
        return "what differs between the reporter's two machines", "--freeze FILE"
    if did.error and did.raised_by == "check":
        return "whether the script's own check is right; no release was seen to pass it", flag_for(did)
    if did.error and did.raised_by == "package":
        return f"whether the {did.error.name} inside the package is the bug; it may be", flag_for(did)
    if did.kind == "value" and not case.evidence.errors and did.text.strip() not in ("", "None"):
        return "whether that output is the wrong one", flag_for(did)
    return "the reporter's exact versions, or a step that the code leaves out", "--freeze FILE"


def in_words(case: Case, miss: NotShown) -> Iterator[str]:
    missing, flags = _way_on(case, miss)
    yield _headline(case, miss)
    yield from miss.read
    yield from (f"  {one.where}: {_did(one)}" for one in miss.attempts[:_MOST_ATTEMPTS])
    if platform := other_platform(case.parsed):
        yield f"The reporter's machine has {platform}, and these runs did not."
    yield f"Missing: {missing}."
    yield f"Next: repro try {shlex.quote(case.parsed.report.address)} {flags}"
    for first in miss.attempts[:1]:
        yield "For the reporter:"
        yield f"  We ran this on Linux, and could not confirm it. With {first.where}: {_did(first)}"
        yield "  Could you post one script that shows it from a fresh start, its whole output, and your `pip freeze`?"
