"""Say whether the subject, a dependency or the Python version causes a bug."""

from packaging.version import Version

from harness.base.model.blame import PYTHON, Changes, Culprit
from harness.base.model.cell import Cell
from harness.base.model.record import Blame
from harness.base.text import listed

_MAX_CHANGES = 6


def describe_version_changes(changed: Changes) -> str:
    """List changed packages: "numpy 1.26 → 2.0 and six 1.16 → absent"."""
    items = [f"{name} {old or 'absent'} → {new or 'absent'}" for name, (old, new) in changed.items()]
    if len(items) > _MAX_CHANGES:
        items = [*items[:_MAX_CHANGES], f"{len(items) - _MAX_CHANGES} more"]
    return listed(items)


def name_bad_package(blame: Blame) -> str:
    """Name the dependency that causes the bug: "numpy 2.0", or "the absence of numpy"."""
    if blame.package_bad:
        return f"{blame.package} {blame.package_bad}"
    return f"the absence of {blame.package}"


def explain_culprit(culprit: Culprit, changed: Changes, good: Cell, bad: Cell, python: str | None) -> str:
    """Say what the experiments on a clean and an affected cell showed. The text is stored as `Blame.detail`.

    If the two cells ran on different Pythons, `python` is one on which both kept their verdicts.
    """
    pythons = f"They ran on Python {good.python} and {bad.python}"
    if culprit.package == PYTHON:
        return (
            f"{pythons}. On the same Python they do not differ, "
            "so the cause is the Python version or the packages that come with it."
        )
    if culprit.no_common_python:
        return f"{pythons}, and no Python was found on which both give an answer, so the cause is unknown."
    about_packages = _explain_packages(culprit, changed, good=good, bad=bad)
    if good.python == bad.python:
        return about_packages
    return f"{pythons}, and still differ when both run on {python}. {about_packages}"


def _explain_packages(culprit: Culprit, changed: Changes, *, good: Cell, bad: Cell) -> str:
    # In a search between dates, both sides have the same release of the subject.
    is_same_release = good.version == bad.version
    if not changed:
        if is_same_release:
            return "No package differs between them."
        return f"No dependency differs, so the change is in {bad.subject} itself."
    conclusion = _conclusion(culprit, bad)
    if is_same_release:
        return conclusion
    changes = describe_version_changes(changed)
    return f"Dependencies changed too, from the clean release to the affected one: {changes}. {conclusion}"


def _conclusion(culprit: Culprit, bad: Cell) -> str:
    subject = bad.subject
    if culprit.package == subject and culprit.unequal:
        return (
            f"The two releases could not be run with the same {listed(culprit.unequal)}, because of what they require. "
            f"With all other dependencies the same, the verdict still depends on the version of {subject}."
        )
    if culprit.package == subject:
        return f"With the same dependencies, the verdict still depends on the version of {subject}."
    if culprit.package:
        evidence = _evidence_against_dependency(culprit)
        if culprit.needs_subject:
            return f"The cause is {culprit.package} together with {subject} {bad.version}: {evidence}."
        return f"The cause is {culprit.package}, not {subject}: {evidence}."
    if culprit.follows_dependencies:
        return f"The cause is in the dependencies, not in {subject}, but the runs could not tell in which one."
    verdicts = listed(str(verdict) for verdict in culprit.exchanged)
    return f"Running each release with the other's dependencies gave {verdicts}, so the cause is unknown."


def _evidence_against_dependency(culprit: Culprit) -> str:
    name = culprit.package
    if not culprit.good:
        evidence = f"it reproduces with {name} {culprit.bad} installed, and not without"
    elif not culprit.bad:
        evidence = f"it reproduces without {name}, and not with {name} {culprit.good} installed"
    else:
        evidence = f"{name} {culprit.bad} reproduces and {culprit.good} does not"
    if culprit.unjudged:
        evidence += f" (the releases in between, starting with {culprit.unjudged[0]}, gave no answer)"
    if culprit.brought_along:
        evidence += f"; changing it also changes {describe_version_changes(culprit.brought_along)}"
    return evidence


def _is_between_dates(blame: Blame) -> bool:
    return blame.series.as_of in (blame.good, blame.bad)


def describe_cause_between_dates(blame: Blame) -> str:
    """Name the dependency that a search between dates found, for a headline. Empty for any other blame."""
    if not _is_between_dates(blame) or blame.package in (None, PYTHON):
        return ""
    cause = f"Caused by {name_bad_package(blame)}, and not by {blame.series.subject}"
    if blame.package_good:
        return f"{cause}; with {blame.package} {blame.package_good} it is clean."
    return f"{cause}."


def describe_blame(blame: Blame) -> str:
    """Name the two sides, the older first, and say what the experiments showed."""
    if _is_between_dates(blame):
        compared = "the dependencies of"
        is_good_older = blame.good < blame.bad
    else:
        compared = blame.series.subject
        is_good_older = Version(blame.good) < Version(blame.bad)
    sides = [f"{blame.good} (clean)", f"{blame.bad} (affected)"]
    if not is_good_older:
        sides.reverse()
    return f"Between {compared} {listed(sides)}: {blame.detail}"
