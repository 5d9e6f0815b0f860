"""Decide whether a run shows a symptom.

Each key that is judged rank by rank has a module here. To add one:

1. Add its field to `Symptom` in recipes/symptom.py.
2. Copy `exit_status.py`, which has the three functions of `SymptomKind`.
3. Name the new module in `KINDS`, under the field's name.

`out_of` is judged for a whole run, in `verdicts.py`, and so are `desync` and `differs: ranks`, in `whole_run.py`.
`slower`, `more_memory` and `differs: true` are judged for pairs of runs, in `comparisons.py`, and `differs: training`
in `training`.
"""

from collections.abc import Sequence
from functools import cache
from typing import Protocol

from harness.base.model.observation import Rank, Run
from harness.judge import statements
from harness.recipes.symptom import Expected, ProperError, Symptom

from . import exit_status, hangs, output, prints, raises, signalled, warns

# Names one reported failure of a recipe that may have several: the `statement` and the `part` of its symptoms.
FailureKey = tuple[str | None, int]


class SymptomKind(Protocol):
    """A module that judges one key of a symptom. A symptom with several keys matches if all of them do."""

    def criteria(self, symptom: Symptom) -> set[str]:
        """Return what the container must look for during the run; see inside/watchers/matching.py."""

    def matches(self, symptom: Symptom, rank: Rank, run: Run) -> bool:
        """Say whether a rank shows it. This is asked only of ranks that reached the probe."""

    def describe(self, symptom: Symptom, rank: Rank, run: Run) -> str:
        """Say what was seen on a rank that shows it. This becomes the cell's `detail`."""


# If a symptom has several keys, the first in this order describes it.
KINDS: dict[str, SymptomKind] = {
    "hangs": hangs,
    "raises": raises,
    "warns": warns,
    "signal": signalled,
    "exit": exit_status,
    "output": output,
    "prints": prints,
}


@cache
def kinds_of(symptom: Symptom) -> list[SymptomKind]:
    """Return the modules that judge a symptom's keys. There are none if it is not judged rank by rank."""
    keys = symptom.model_dump(exclude_defaults=True)
    return [kind for key, kind in KINDS.items() if key in keys]


def all_criteria(symptoms: Sequence[Symptom], expected: Sequence[Expected] = ()) -> list[str]:
    """Return every criterion that the container must look for, to judge these symptoms and expected results."""
    criteria: set[str] = set()
    for symptom in symptoms:
        for kind in kinds_of(symptom):
            criteria |= kind.criteria(symptom)
        if isinstance(symptom.instead_of, ProperError):
            criteria |= statements.error_criteria(symptom.instead_of)
    for result in expected:
        criteria |= statements.error_criteria(result)
    return sorted(criteria)


def ends_with_proper_error(symptoms: Sequence[Symptom], rank: Rank) -> bool:
    """Say whether the rank ended with the error that `instead_of` names as the right behaviour."""
    if not rank.started:
        return False
    for symptom in symptoms:
        if not isinstance(symptom.instead_of, ProperError):
            continue
        is_about_last_statement = statements.at_statement(rank, symptom.statement) is rank
        if is_about_last_statement and statements.ends_with_error(rank, symptom.instead_of):
            return True
    return False


def _rank_matches(symptom: Symptom, rank: Rank, run: Run) -> bool:
    if not rank.started or rank.outcome in ("stopped", "skipped"):
        return False
    return all(kind.matches(symptom, rank, run) for kind in kinds_of(symptom))


def _describe_match(symptom: Symptom, run: Run) -> str | None:
    """Say what was seen, if the run shows this symptom."""
    ranks = [statements.at_statement(rank, symptom.statement) for rank in run.ranks]
    matching = [rank for rank in ranks if _rank_matches(symptom, rank, run)]
    if not matching:
        return None
    if symptom.ranks == "all" and len(matching) < run.expected_ranks:
        return None
    first_to_end = min(matching, key=lambda rank: rank.ended_at or 0)
    return kinds_of(symptom)[0].describe(symptom, first_to_end, run)


def describe_matches(symptoms: Sequence[Symptom], run: Run) -> dict[FailureKey, str]:
    """Say what was seen, for each reported failure that the run shows."""
    descriptions: dict[FailureKey, str] = {}
    for symptom in symptoms:
        key = (symptom.statement, symptom.part)
        if key in descriptions or not kinds_of(symptom):
            continue
        description = _describe_match(symptom, run)
        if description:
            descriptions[key] = description
    return descriptions


def format_symptom(symptom: Symptom) -> str:
    """Write a symptom's keys in one line: "raises: KeyError, message: x"."""
    parts = []
    for key, value in symptom.model_dump(exclude_defaults=True, exclude={"any_wording", "part"}).items():
        if value is True:
            parts.append(key)
        else:
            parts.append(f"{key}: {symptom.than if key == 'than' else value}")
    return ", ".join(parts)
