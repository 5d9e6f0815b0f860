"""Whose fault a boundary is, in words."""

from packaging.version import Version

from harness.base.model.blame import PYTHON, Changes, Culprit
from harness.base.model.cell import Cell
from harness.base.model.record import Blame
from harness.base.text import listed


def changes_in_words(changed: Changes, most: int = 6) -> str:
    words = [f"{name} {old or 'absent'} → {new or 'absent'}" for name, (old, new) in changed.items()]
    return listed(words[:most] + ([f"{len(words) - most} more"] if len(words) > most else []))


def _accusation(culprit: Culprit, bad: Cell) -> str:
    name = culprit.package
    if not culprit.good:
        said = f"it reproduces with {name} {culprit.bad} installed, and not without"
    elif not culprit.bad:
        said = f"it reproduces without {name}, and not with {name} {culprit.good} installed"
    else:
        said = f"{name} {culprit.bad} reproduces and {culprit.good} does not"
    if culprit.unjudged:
        said += f" (those between, from {culprit.unjudged[0]}, could not be judged)"
    if culprit.brought_along:
        said += f"; it brings along {changes_in_words(culprit.brought_along)}"
    if culprit.needs_subject:
        return f"The verdict follows {name}: {said}. It takes {bad.subject} {bad.version} as well."
    return f"The verdict follows {name}, not {bad.subject}: {said}."


def _conclusion(culprit: Culprit, bad: Cell) -> str:
    subject = bad.subject
    if culprit.package == subject and culprit.unequal:
        forced = f"{listed(culprit.unequal)} could not be held equal, given what the releases require"
        return f"{forced}; as far as the others could, the verdict still follows {subject}."
    if culprit.package == subject:
        return f"With those held equal, the verdict still follows {subject}."
    if culprit.package:
        return _accusation(culprit, bad)
    if culprit.follows_dependencies:
        return f"The verdict follows the dependencies, not {subject}; which one could not be told."
    return f"Exchanging them gave {listed(map(str, culprit.exchanged))}, so the cause is unknown."


def _on_one_python(culprit: Culprit, changed: Changes, good: Cell, bad: Cell) -> str:
    if good.version == bad.version:
        return _conclusion(culprit, bad) if changed else "No package differs between them."
    if not changed:
        return f"No dependency differs, so the change is in {bad.subject} itself."
    also = f"Also changed, from the clean side to the affected: {changes_in_words(changed)}."
    return f"{also} {_conclusion(culprit, bad)}"


def explanation(culprit: Culprit, changed: Changes, good: Cell, bad: Cell, python: str | None) -> str:
    """Say in words whose fault a boundary is. `python` is the one on which both sides kept their verdicts."""
    pythons = f"They ran on Python {good.python} and {bad.python}"
    if culprit.package == PYTHON:
        return (
            f"{pythons}, and on one Python they do not differ: the verdict follows the Python, or what comes with it."
        )
    if culprit.no_common_python:
        return f"{pythons}, and no Python was found on which both give an answer, so the cause is unknown."
    said = _on_one_python(culprit, changed, good, bad)
    return said if good.python == bad.python else f"{pythons}, and differ on {python} alone as well. {said}"


def culprit_by_date(one: Blame) -> str:
    """Return what a search between dates found, for a headline. Empty for any other blame."""
    if one.series.as_of not in (one.good, one.bad) or one.package in (None, PYTHON):
        return ""
    which = f"{one.package} {one.package_bad}" if one.package_bad else f"the lack of {one.package}"
    cure = f"; with {one.package} {one.package_good} it is clean" if one.package_good else ""
    return f"Caused by {which}, and not by {one.series.subject}{cure}."


def blame_in_words(one: Blame) -> str:
    by_date = one.series.as_of in (one.good, one.bad)
    older_first = one.good < one.bad if by_date else Version(one.good) < Version(one.bad)
    good, bad = f"{one.good} (clean)", f"{one.bad} (affected)"
    sides = f"{good} and {bad}" if older_first else f"{bad} and {good}"
    return f"Between {'the dependencies of' if by_date else one.series.subject} {sides}: {one.detail}"
