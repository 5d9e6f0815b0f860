"""From a step that does what the report shows to a recipe: the shortest probe that a run confirms."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..reading.draft import Draft, SymptomKeys
from ..reading.modules import statement_of
from ..reading.outcomes import Did, steady, steady_part
from .bench import Bench, Place, Program, Watched
from .case import Case
from .suspects import Suspect

_LONGEST_VALUE = 6000


@dataclass(frozen=True)
class Contrast:
    """A place where the step does something else."""

    place: Place
    did: Did
    is_right: bool
    """Whether the report gives that as the right outcome."""


def _of_lines(target: Suspect, contrast: Contrast | None) -> SymptomKeys:
    """A line that is gone shows a fix only if the command then succeeds, or prints what is expected."""
    assert target.proof
    if contrast and contrast.is_right and not target.lost_lines(contrast.did):
        wrong = [line.rstrip() for line in target.did.text.splitlines() if steady(line) in target.proof.lines]
        shown = (*target.proof.lines, *target.proof.lacks)
        right = [line.rstrip() for line in contrast.did.text.splitlines() if steady(line) in shown]
        return {"prints": "\n...\n".join(wrong), "instead_of": "\n...\n".join(right)}
    wanted = (target.lost_lines(contrast.did) if contrast else None) or target.proof.lines
    lines = [line.rstrip() for line in target.did.text.splitlines() if steady(line) in wanted]
    if contrast and (contrast.is_right or contrast.did.status == 0 != target.did.status):
        return {"output": max(map(steady_part, lines), key=len)}
    return {"prints": "\n...\n".join([line for line in lines if "~" not in steady(line)][:20] or lines[:1])}


def symptom_of(target: Suspect, contrast: Contrast | None) -> SymptomKeys:
    did, proof = target.did, target.proof
    right = contrast.did if contrast and contrast.is_right else None
    keys: dict[str, object]
    if proof and proof.warning and proof.warning.where:
        keys = {"output": steady_part(f"{proof.warning.name}: {proof.warning.message}")}
    elif proof and proof.warning:
        keys = {"warns": proof.warning.name, "message": steady_part(proof.warning.message)}
    elif did.error:
        varies = did.error.name == "RecursionError" or did.raised_by == "check"
        keys = {"raises": did.error.name, "message": "" if varies else steady_part(did.error.message)}
    elif did.kind != "value":
        keys = {"hangs": True} if did.kind == "hang" else {"signal": did.text}
    elif proof and proof.lines:
        keys = dict(_of_lines(target, contrast))
    else:
        keys = {"prints": did.text.strip("\n")[:_LONGEST_VALUE] or "None"}
        keys["instead_of"] = right.text.strip("\n")[:_LONGEST_VALUE] if right and right.kind == "value" else ""
    if right and right.error and right.error.name != keys.get("raises"):
        keys["instead_of"] = {"raises": right.error.name}
    return {key: wanted for key, wanted in keys.items() if wanted}


def _failed_before(watched: Watched, target: Suspect) -> dict[int, str]:
    dids = watched.dids[0].items()
    return {place: did.error.name for place, did in dids if did.error and place < target.place}


def shortened(program: Program, watched: Watched, target: Suspect) -> Iterator[tuple[Program, tuple[str, ...]]]:
    """The program up to the target: its own block, then what leads there, then all, each with the errors it excuses."""
    reading, failed = program.reading, _failed_before(watched, target)
    if not reading.is_shell and not program.setting.launcher:
        needed = [place for place in reading.needed_for(target.place) if place not in failed]
        for places in dict.fromkeys(map(tuple, (reading.within_block(needed), needed))):
            yield replace(program, reading=reading.only(places)), ()
    # Ranks that left early would keep the others waiting.
    end = len(reading.steps) if program.setting.launcher and target.is_failure else target.place + 1
    yield replace(program, reading=reading.only(range(end))), tuple(dict.fromkeys(failed.values()))


def described(case: Case, program: Program) -> Draft:
    report, draft = case.parsed.report, program.draft
    source = report.address if report.repository else ""
    return replace(
        draft, title=report.title, source=source, notes=(" ".join([*program.reading.in_words(), *draft.notes]),)
    )


def _drafts(
    case: Case, program: Program, watched: Watched, target: Suspect, contrast: Contrast | None
) -> Iterator[Draft]:
    symptom = symptom_of(target, contrast)
    for short, may_fail in shortened(program, watched, target):
        draft = replace(described(case, short), symptom=symptom)
        if short.reading.is_shell:
            statuses = {0, contrast.did.status if contrast else 0, 0 if target.is_failure else target.did.status}
            yield replace(draft, exits=tuple(sorted(statuses)) if any(statuses) else ())
            continue
        # An expression may fail only when its value is shown, so the session is the fallback.
        is_definition = isinstance(statement_of(target.step.code), ast.FunctionDef | ast.ClassDef)
        if target.is_failure and not may_fail and not is_definition:
            yield replace(draft, kind="script")
        yield replace(draft, may_fail=may_fail)


def confirmed_draft(
    case: Case, bench: Bench, program: Program, place: Place, target: Suspect, contrast: Contrast | None
) -> Draft | None:
    """The first draft that shows its symptom in that place, and not where the whole program did something else."""
    watched = bench.watch(program, place)
    runs = 1 if watched.steady(target.place) else 6
    for draft in _drafts(case, program, watched, target, contrast):
        shows_it = bench.accepts(draft) and bench.run(draft, place, runs).has_sighting
        if shows_it and not (contrast and bench.run(draft, contrast.place).has_sighting):
            return draft
    return None
