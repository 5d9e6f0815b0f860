"""When a run shows a symptom."""

from collections.abc import Iterable, Sequence

from .observation import Rank, Run, Seen
from .recipe import Symptom


def _clues(**texts: str | None) -> set[str]:
    return {f"{kind}:{text}" for kind, text in texts.items() if text}


def clues(symptoms: Iterable[Symptom]) -> list[str]:
    """What the supervisor must look for; see inside/clues.py."""
    found: set[str] = set()
    for symptom in symptoms:
        found |= _clues(message=symptom.message, pattern=symptom.pattern, at=symptom.at, output=symptom.output)
        found |= {f"class:{name}" for name in (symptom.raises, symptom.warns) if name}
    return sorted(found)


def _among(seen: Iterable[Seen], name: str, symptom: Symptom, at: str | None = None) -> Seen | None:
    wanted = {f"class:{name}"} | _clues(message=symptom.message, pattern=symptom.pattern, at=at)
    return next((one for one in seen if wanted.issubset(one.found)), None)


def exception(symptom: Symptom, rank: Rank) -> Seen | None:
    return _among(rank.exceptions, symptom.raises, symptom, symptom.at) if symptom.raises else None


def warning(symptom: Symptom, rank: Rank) -> Seen | None:
    # A filter may have turned the warning into the exception that ended the probe.
    return _among((*rank.warnings, *rank.exceptions), symptom.warns, symptom) if symptom.warns else None


def _hangs(symptom: Symptom, rank: Rank, run: Run) -> bool:
    if rank.outcome != "running" or run.failures:
        return False
    place = f"at:{symptom.at}"
    # A process that is still importing may only be slow, and whoever waits for it with it.
    if any(stack.importing and place not in stack.found for other in run.ranks for stack in other.stacks):
        return False
    return not symptom.at or any(place in stack.found for stack in rank.stacks)


def holds(symptom: Symptom, rank: Rank, run: Run) -> bool:
    return (
        rank.started
        and rank.outcome not in ("stopped", "skipped")
        and (not symptom.raises or exception(symptom, rank) is not None)
        and (not symptom.warns or warning(symptom, rank) is not None)
        and (not symptom.hangs or _hangs(symptom, rank, run))
        and (not symptom.signal or rank.signal == symptom.signal)
        and (not symptom.output or f"output:{symptom.output}" in rank.found)
        and (symptom.exit is None or rank.status == symptom.exit)
    )


def shown(symptoms: Sequence[Symptom], run: Run) -> tuple[Symptom, Rank] | None:
    """The first symptom that the run shows, and the rank that showed it first."""
    for symptom in symptoms:
        ranks = [rank for rank in run.ranks if holds(symptom, rank, run)]
        if ranks and (symptom.ranks == "any" or len(ranks) == run.expected_ranks):
            return symptom, min(ranks, key=lambda rank: rank.ended_at or 0)
    return None


def in_words(symptom: Symptom) -> str:
    given = symptom.model_dump(exclude_defaults=True)
    return ", ".join(key if wanted is True else f"{key}: {wanted}" for key, wanted in given.items())
