"""Decide whether a run shows a symptom.

Each key that is judged rank by rank has a module here, and a line in `KINDS`. `out_of` is judged of a whole run, in
`verdicts.py`, and `slower`, `more_memory` and `differs` of pairs of runs, in `comparisons.py`.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Protocol

from harness.base.model.observation import Rank, Run
from harness.judge import statements
from harness.judge.matching import as_clues, first_with
from harness.recipes.symptom import Expected, ProperError, Symptom

from . import exit_status, hangs, output, prints, raises, signalled, warns


class SymptomKind(Protocol):
    def clues(self, symptom: Symptom) -> set[str]:
        """Return what the container must look for; see inside/watchers/clues.py."""

    def holds(self, symptom: Symptom, rank: Rank, run: Run) -> bool: ...

    def describe(self, symptom: Symptom, rank: Rank, run: Run) -> str:
        """Return what was seen, for a rank of which the symptom holds."""


# Of a symptom with several keys, the first in this order describes it.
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
    given = symptom.model_dump(exclude_defaults=True)
    return [kind for key, kind in KINDS.items() if key in given]


def all_clues(symptoms: Sequence[Symptom], expected: Sequence[Expected] = ()) -> list[str]:
    own = (kind.clues(symptom) for symptom in symptoms for kind in kinds_of(symptom))
    return sorted(set[str]().union(*own, *_proper_errors(symptoms), *map(statements.clues, expected)))


def _proper_errors(symptoms: Iterable[Symptom]) -> list[set[str]]:
    errors = (symptom.instead_of for symptom in symptoms if isinstance(symptom.instead_of, ProperError))
    return [as_clues({"class": error.raises, "message": error.message}) for error in errors]


def is_proper_error(symptoms: Sequence[Symptom], rank: Rank) -> bool:
    """Say whether the rank ended with the error that `instead_of` names."""
    of_the_end = [symptom for symptom in symptoms if statements.at_statement(rank, symptom.statement) is rank]
    return rank.started and any(first_with(clues, rank.exceptions[:1]) for clues in _proper_errors(of_the_end))


def _holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    tried = rank.started and rank.outcome not in ("stopped", "skipped")
    return tried and all(kind.holds(symptom, rank, run) for kind in kinds_of(symptom))


def _seen_in_words(symptom: Symptom, run: Run) -> str | None:
    ranks = [statements.at_statement(rank, symptom.statement) for rank in run.ranks]
    showing = [rank for rank in ranks if _holds(symptom, rank, run)]
    if not showing or (symptom.ranks == "all" and len(showing) < run.expected_ranks):
        return None
    first = min(showing, key=lambda rank: rank.ended_at or 0)
    return kinds_of(symptom)[0].describe(symptom, first, run)


def sightings(symptoms: Sequence[Symptom], run: Run) -> dict[tuple[str | None, int], str]:
    """Return what is seen of each reported failure, in words, by its statement and its part."""
    found: dict[tuple[str | None, int], str] = {}
    # Running out of memory, and a comparison, are judged of whole runs and not of ranks.
    for symptom in filter(kinds_of, symptoms):
        failure = symptom.statement, symptom.part
        if failure not in found and (seen := _seen_in_words(symptom, run)):
            found[failure] = seen
    return found


def in_words(symptom: Symptom) -> str:
    given = symptom.model_dump(exclude_defaults=True, exclude={"any_wording", "part"})
    return ", ".join(key if wanted is True else f"{key}: {wanted}" for key, wanted in given.items())
