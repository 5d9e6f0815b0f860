"""Which ending, if any, is taken for the bug when nobody said what the bug looks like. Pure."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from packaging.version import Version

from .endings import Group

# How a release fails that is simply too old for the script.
_NO_SUCH_API = re.compile(r"unexpected keyword argument|module .* has no attribute|positional argument|cannot import")


@dataclass(frozen=True)
class Chosen:
    bug: Group | None
    passed_over: tuple[tuple[Group, str], ...]
    """Failures that are not drafted, each with the reason."""


def _objection(group: Group, groups: Sequence[Group], reported: Collection[Version], start: Version | None) -> str:
    if group.is_import:
        return "it is a failed import"
    if group.versions.intersection(reported):
        return ""
    # A release that never got as far as the script's own code says nothing of where the failure begins.
    others = {version for one in groups if not one.is_import and one.is_answer for version in one.versions}
    clean = {version for one in groups if one.name == "clean" for version in one.versions}
    only_oldest = max(group.versions) < max(others) and not any(one < max(group.versions) for one in clean)
    chosen_start = start in group.versions and not _NO_SUCH_API.search(group.said)
    return "only the oldest releases have it" if only_oldest and not chosen_start else ""


def choose_bug(groups: Sequence[Group], reported: Collection[Version] = (), start: Version | None = None) -> Chosen:
    """`reported` are releases that the user named; `start` is where their range begins, if it leaves older ones out."""
    failures = [(group, _objection(group, groups, reported, start)) for group in groups if group.symptom]

    def merit(group: Group) -> tuple[object, ...]:
        return not group.is_stray, bool(group.versions.intersection(reported)), max(group.versions), group.runs.total()

    bug = max((group for group, objection in failures if not objection), key=merit, default=None)
    return Chosen(bug, tuple((group, objection) for group, objection in failures if objection))


def placeholder(groups: Sequence[Group]) -> dict[str, str]:
    """A symptom for a draft without a bug. It must match nothing that was seen."""
    seen = any(group.name != "clean" for group in groups)
    return {"output": "PUT WHAT THE BUG PRINTS HERE"} if seen else {"raises": "AssertionError"}
