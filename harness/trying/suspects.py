"""The steps whose outcome may be the bug, and whether another release does the same there. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ..judge.printed import content_of
from ..reading.evidence import Proof
from ..reading.outcomes import Did, steady
from ..reading.steps import Step
from .bench import Program, Watched
from .case import Case

ASKS_FOR_SETTING = re.compile(
    r"__version__|show_versions|version_info|get_version|\.VERSION\b|\bversion\(|\.version\b|get_backend|\bplatform\."
)
Likeness = Literal["same", "changed", "unknown"]


@dataclass(frozen=True)
class Suspect:
    place: int
    step: Step
    did: Did
    proof: Proof | None
    is_core: bool

    @property
    def is_failure(self) -> bool:
        """Whether it failed, warned or hung as the report shows."""
        return bool(self.proof and self.proof.kind not in ("value", "lines"))

    def lost_lines(self, other: Did) -> list[str]:
        return [line for line in (self.proof.lines if self.proof else ()) if line not in other.lines]

    def gained_lines(self, other: Did) -> list[str]:
        """The expected lines that it lacked, and that the other prints."""
        return [line for line in (self.proof.lacks if self.proof else ()) if line in other.lines]

    def compared_with(self, other: Did | None) -> Likeness:
        did, proof = self.did, self.proof
        if not other or (other.is_broken and other.lines != did.lines):
            return "unknown"
        if proof and proof.warning:
            wanted = proof.warning.name, steady(proof.warning.message)
            has_it = any((one.name, steady(one.message)) == wanted for one in other.warnings)
            return "same" if has_it else "unknown" if other.error else "changed"
        if proof and proof.lines:
            return "changed" if self.lost_lines(other) or self.gained_lines(other) else "same"
        if other.lines == did.lines or (other.kind == did.kind == "hang"):
            return "same"
        if self.step.kind == "shown" and not proof and self.is_restyled_in(other):
            # The reporter never asked for this output, so only its values matter.
            return "same"
        # Python words its own errors differently from release to release.
        return "same" if did.error and other.error and did.raised_by == other.raised_by != "package" else "changed"

    def is_restyled_in(self, other: Did) -> bool:
        """Whether the other prints the same values in another order or format, or only rewords the warning."""
        if self.proof and self.proof.warning:
            return any(one.name == self.proof.warning.name for one in other.warnings)
        return self.did.kind == other.kind == "value" and content_of(self.did.text) == content_of(other.text)


def suspects_in(case: Case, program: Program, watched: Watched) -> Iterator[Suspect]:
    """Left out: what only prepares, asks for a version, lacks a name, or differs between two runs of one release."""
    reading = program.reading
    for place, step in enumerate(reading.steps):
        if step.kind == "added" or (ASKS_FOR_SETTING.search(step.code) and "\n" not in step.code):
            continue
        dids = [dids[place] for dids in watched.dids if place in dids]
        proofs = [(did, case.proof(reading, place, did)) for did in dids]
        failures = [(did, proof) for did, proof in proofs if proof and proof.kind != "value"]
        did, proof = failures[0] if failures else proofs[0] if watched.steady(place) else (None, None)
        if not did or (did.raised_by == "check" and ASKS_FOR_SETTING.search(step.code)):
            continue
        # Prose often names a call without the arguments that it needs.
        is_slip = step.kind == "inline" and did.error and did.raised_by != "package"
        if proof or not (did.is_broken or is_slip):
            # What is right already comes last, as a comment's code does.
            is_core = case.is_core(reading, place) and bool(proof or not case.evidence.is_expected(step, did))
            yield Suspect(place, step, did, proof, is_core)
