"""All that is known of a report before anything is run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from ..errors import InputError
from ..model.release import ReleaseLookup, ReleaseMap
from ..model.report import Report
from ..reading import obstacles
from ..reading.draft import Draft, Range, safe_name
from ..reading.evidence import Evidence, Proof
from ..reading.modules import distributions, imported_by
from ..reading.needs import hub_inputs
from ..reading.obstacles import Declined
from ..reading.outcomes import Did
from ..reading.packages import Packages
from ..reading.parsed import Parsed, parse
from ..reading.reading import Reading
from ..reading.readings import plain_readings, readings_of, with_usual_imports
from ..reading.starts import starts
from ..reading.statements import tree_of
from ..reading.versions import Mentions, mentions
from ..reading.wishes import Wishes, packages_named
from ..recipe.spelling import bare
from .bench import Program

# A report's code is mostly quick, and a statement that waits for input or a window would otherwise take a minute.
_SECONDS, _SECONDS_WITH_RANKS = "20", "60"


@dataclass(frozen=True)
class Case:
    parsed: Parsed
    wishes: Wishes
    packages: Packages
    evidence: Evidence
    spelled: str
    """The subject, with its extras."""
    releases: ReleaseMap
    said: Mentions
    starts: Sequence[Version]
    readings: Sequence[Reading]

    @property
    def subject(self) -> str:
        return bare(self.spelled)

    def earlier_named(self, start: Version) -> Version | None:
        """The nearest release before this one that the report names, whatever it says of it."""
        return max((one for one in (*self.said.good, *self.said.named) if one < start), default=None)

    def matrix(self, start: Version) -> dict[str, Range]:
        named = (self.releases[one].version for one in (self.earlier_named(start), start) if one)
        return {self.spelled: Range((*named, "latest"))}

    def _has_subject(self, modules: Iterable[str]) -> bool:
        return self.subject in (bare(self.packages.of_module(module) or module.lower()) for module in modules)

    def imports_subject(self, code: str) -> bool:
        return self._has_subject(imported_by(tree) if (tree := tree_of(code)) else ())

    def _is_aside(self, reading: Reading, place: int, did: Did) -> bool:
        """Whether a step failed without the subject, as the code after "numpy raises the same" does."""
        if reading.is_shell or not did.error or self._has_subject(did.through):
            return False
        needed = reading.only(reading.needed_for(place))
        if self._has_subject(needed.imports):
            return False
        # Where the report imports it nowhere, the subject works unseen: a plugin, or another package's backend.
        return not self.is_core(reading, place) or any(self.imports_subject(one.code) for one in self.parsed.steps)

    def proof(self, reading: Reading, place: int, did: Did) -> Proof | None:
        found = self.evidence.proof(reading.steps[place], did, reading.is_shell)
        return None if found and self._is_aside(reading, place, did) else found

    def is_core(self, reading: Reading, place: int) -> bool:
        """Whether a step is from the report's own post, or else from the first post that has code."""
        block = reading.steps[place].block
        first = next((step.block.post for step in reading.steps if step.block and step.kind == "typed"), None)
        return not block or block.post is first or block.post in self.parsed.first_posts

    def program(self, reading: Reading) -> Program:
        core = reading.only([place for place in range(len(reading.steps)) if self.is_core(reading, place)])
        others = packages_named(self.wishes.packages[1:])
        needed = [name for name in self.packages.needed_by(core) if bare(name) not in map(bare, others)]
        draft = Draft(
            name=safe_name(self.parsed.report.name),
            probe=b"",
            matrix=self.matrix(self.starts[0]),
            pins={**dict.fromkeys(needed, "*"), **others},
            launcher=(reading.launcher,) if reading.launcher else (),
            args=reading.args,
            env=reading.env,
            timeout=_SECONDS_WITH_RANKS if reading.launcher or "torch" in (self.subject, *needed) else _SECONDS,
            inputs=tuple(hub_inputs(core.source)),
        )
        return Program(reading, self.wishes.applied_to(draft, Path(self.parsed.report.address).parent))


def open_case(report: Report, wishes: Wishes, releases: ReleaseLookup) -> Case:
    """Raises Declined if no run could show anything."""
    parsed, given = parse(report), packages_named(wishes.packages)
    if missing := obstacles.needs_a_tool(parsed):
        raise Declined(missing)
    packages = Packages(parsed, list(given))
    plain = [with_usual_imports(one) for one in plain_readings(parsed) if one.steps]
    if not (spelled := packages.subject(plain, lambda name: bool(releases(name)))):
        if not plain:
            raise Declined(obstacles.lacks_code(parsed))
        modules = [module for one in plain for module in one.imports]
        lack = f"it imports `{modules[0]}`, and names no package that has it" if modules else "it names no package"
        raise Declined(lack, f"Name the package: repro try {report.address} --with PACKAGE")
    subject = bare(spelled)
    if not (known := releases(subject)):
        raise InputError(f'the package index has no package "{subject}"')
    modules = [canonicalize_name(module) for module, home in distributions().items() if bare(home) == subject]
    said = mentions(parsed.own_text, {subject, *modules}, known)
    if theirs := wishes.frozen.get(subject):
        said = replace(said, named=(Version(theirs),))
    first = [one for one in starts(known, given.get(spelled, "*"), said, report.day) if one in known]
    if not first:
        raise InputError(f"the package index has no release of {subject} in {given.get(spelled)}")
    evidence = Evidence(parsed, {} if wishes.compares else wishes.symptom)
    return Case(parsed, wishes, packages, evidence, spelled, known, said, first, readings_of(parsed, subject))
