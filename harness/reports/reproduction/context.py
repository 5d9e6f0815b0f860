"""All that is known of a report before anything is run."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from harness.base.errors import InputError, NoSuchPackage
from harness.base.model.release import ReleaseLookup, ReleaseMap
from harness.base.model.report import Report
from harness.recipes import plan
from harness.recipes.normalise import bare, is_exact
from harness.recipes.syntax.statements import tree_of
from harness.reports.parsing import declined
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.draft import Draft, WantedReleases, safe_name
from harness.reports.parsing.flags import Flags, packages_named
from harness.reports.parsing.interpret import plain_readings, readings_of, with_usual_imports
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.missing_dependencies import hub_inputs
from harness.reports.parsing.modules import imported_by, names_of
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.output_matcher import OutputMatch, OutputMatcher
from harness.reports.parsing.packages import Packages
from harness.reports.parsing.parsed import ParsedReport, parse
from harness.reports.parsing.script import Script
from harness.reports.parsing.start_releases import starts, whole_range
from harness.reports.parsing.versions import VersionMentions, last_seen, mentions

from .probe_runner import Program

# A report's code is mostly quick, and a statement that waits for input or a window would otherwise take a minute.
_SECONDS, _SECONDS_WITH_RANKS = "20", "60"


@dataclass(frozen=True)
class ReportContext:
    parsed: ParsedReport
    flags: Flags
    packages: Packages
    matcher: OutputMatcher
    axes: dict[str, WantedReleases]
    """The subject with its extras, and what else a script is varied over. Each has the range that the user gave."""
    releases: ReleaseMap
    said: VersionMentions
    last_seen: Version | None
    starts: Sequence[Version]
    interpretations: Sequence[Interpretation]
    lookup: ReleaseLookup
    is_subject_sure: bool
    """False where the subject is one of several packages that the code uses, and only a guess."""
    script: Script | None = None
    """The file, if the report is nothing but that."""

    def reopened(self, flags: Flags, *, subject: str | None = None) -> "ReportContext":
        """Read the same report with other flags, or with another subject."""
        return open_context(self.parsed.report, flags, self.lookup, self.script, subject)

    @property
    def name(self) -> str:
        """The name of the report's recipe, record and ruling."""
        return safe_name(self.parsed.report.name)

    @property
    def is_dated(self) -> bool:
        """Whether the report's release is known: it names one, has a date, or the user has named one."""
        return bool(self.said.named or self.parsed.report.day or len(self.starts) == 1)

    @property
    def subject(self) -> str:
        return bare(next(iter(self.axes)))

    @property
    def earlier_named(self) -> Version | None:
        """The nearest release before the reporter's that the report names, whatever it says of it."""
        return max((one for one in (*self.said.good, *self.said.named) if one < self.starts[0]), default=None)

    @property
    def oldest(self) -> Version | None:
        """The oldest release that a search may run. A script's search keeps to the range that its user gave."""
        return min(self.starts) if self.script else None

    def matrix(self, start: Version) -> dict[str, WantedReleases]:
        earlier = None if self.flags.forward else self.earlier_named
        named = dict.fromkeys(self.releases[one].version for one in (earlier, start) if one)
        return self.axes if self.script else {next(iter(self.axes)): WantedReleases((*named, "latest"))}

    def has_subject(self, modules: Iterable[str]) -> bool:
        return self.subject in (bare(self.packages.of_module(module) or module.lower()) for module in modules)

    def imports_subject(self, code: str) -> bool:
        return self.has_subject(imported_by(tree) if (tree := tree_of(code)) else ())

    def is_aside(self, interpretation: Interpretation, position: int, did: StatementOutcome) -> bool:
        """Say whether a step failed without the subject, as the code after "numpy raises the same" does."""
        if interpretation.kind != "session" or interpretation.given or not did.error or self.has_subject(did.through):
            return False
        if self.has_subject(interpretation.only(interpretation.needed_for(position)).imports):
            return False
        # Where the report imports it nowhere, the subject works unseen: a plugin, or another package's backend.
        return not self.is_core(interpretation, position) or any(
            self.imports_subject(one.code) for one in self.parsed.steps
        )

    def proof(self, interpretation: Interpretation, position: int, did: StatementOutcome) -> OutputMatch | None:
        """Return what the report shows of an outcome.

        A script is handed in to show a failure, so any failure counts.
        """
        if self.script:
            is_removed = did.text.startswith("AttributeError: module") and did.raised_by == "probe"
            return OutputMatch(True, did.error) if did.fails and (is_removed or not did.lacks) else None
        found = self.matcher.proof(interpretation, position, did)
        return None if found and self.is_aside(interpretation, position, did) else found

    def is_core(self, interpretation: Interpretation, position: int) -> bool:
        """Say whether a step is from the report's own post, or else from the first post that has code."""
        block = interpretation.steps[position].block
        first = next((step.block.post for step in interpretation.steps if step.block and step.kind == "typed"), None)
        return not block or block.post is first or block.post in self.parsed.first_posts

    def program(self, interpretation: Interpretation) -> Program:
        core = interpretation.only(
            [position for position in range(len(interpretation.steps)) if self.is_core(interpretation, position)]
        )
        others, listed = packages_named(self.flags.packages[1:]), self.packages.compared
        needed = [name for name in self.packages.needed_by(core) if bare(name) not in map(bare, others)]
        draft = Draft(
            name=self.name,
            probe=b"",
            matrix=self.matrix(self.starts[0]),
            pins={name: listed.others.get(bare(name), "*") if listed else "*" for name in needed} | others,
            launcher=(interpretation.launcher,) if interpretation.launcher else (),
            args=interpretation.args,
            env=interpretation.env,
            timeout=_SECONDS_WITH_RANKS if interpretation.launcher or "torch" in (self.subject, *needed) else _SECONDS,
            inputs=tuple(hub_inputs(core.source)),
        )
        if self.script:
            draft = replace(draft, probe=self.script.source, timeout=None, beside=self.script.beside)
        address = self.parsed.report.address
        return Program(
            interpretation, self.flags.applied_to(draft, Path() if "://" in address else Path(address).parent)
        )


def _subject(parsed: ParsedReport, packages: Packages, interpretations: Sequence[Interpretation]) -> str:
    """Name the package that a report is about. Raises Declined if the report names none."""
    is_given = any(one.given for one in interpretations)
    if spelled := packages.subject(interpretations) or (is_given and packages.subject(())):
        return spelled
    if not interpretations:
        raise Declined(declined.lacks_code(parsed))
    if parsed.report.repository:
        raise NoSuchPackage(f'the package index has no package "{packages.repository}", nor one that the report names')
    modules = [module for one in interpretations for module in one.imports]
    lack = f"it imports `{modules[0]}`, and names no package that has it" if modules else "it names no package"
    raise Declined(lack, f"Name the package: {Flags().command(parsed.report.address)} --with PACKAGE")


def _axes(spelled: str, flags: Flags, releases: ReleaseLookup) -> dict[str, WantedReleases]:
    asked: dict[str, tuple[str, ...]] = {}
    for name, wanted in (pair for line in flags.packages or [spelled] for pair in packages_named([line]).items()):
        asked[name] = (*asked.get(name, ()), wanted)
    axes: dict[str, WantedReleases] = {}
    for name, ranges in asked.items():
        if not (known := releases(bare(name))):
            raise NoSuchPackage(f'the package index has no package "{bare(name)}"')
        theirs = flags.frozen.get(bare(name))
        wanted_range = (f">={theirs}",) if ranges == ("*",) and theirs else ranges
        wanted_range += ("latest",) * (len(ranges) == 1 and is_exact(ranges[0]) and not axes)
        is_open = ranges == ("*",) and not flags.pick
        axes[name] = whole_range(wanted_range[0], known) if is_open else WantedReleases(wanted_range, flags.pick)
    return axes


def open_context(
    report: Report, flags: Flags, releases: ReleaseLookup, script: Script | None = None, subject: str | None = None
) -> ReportContext:
    """Gather all that is known of a report without a run. Raises Declined if no run could show anything.

    `subject` is given where runs have shown which package that is.
    """
    parsed, given = parse(report), packages_named(flags.packages)
    if not flags.probe and (missing := declined.needs_a_tool(parsed)):
        raise Declined(missing)
    packages = Packages(parsed, list(given), flags.frozen, releases)
    plain = (
        [script.interpretation] if script else [with_usual_imports(one) for one in plain_readings(parsed) if one.steps]
    )
    plain = [*plain, flags.probe.interpretation()] if flags.probe else plain
    spelled = subject if subject and not given else _subject(parsed, packages, plain)
    is_sure = bool(subject) or packages.is_named_as_subject(bare(spelled), plain)
    axes = _axes(spelled, flags, releases)
    known = releases(subject := bare(spelled))
    if re.search(rf"(?m)(^|[` ]){subject} [a-z-]", parsed.own_text):
        parsed = parse(report, subject)
    names = names_of(subject)
    said = mentions(parsed.own_text, names, known)
    if (listed := packages.compared) and listed.package == subject and Version(listed.good) in known:
        said = replace(said, named=(Version(listed.bad),), good=(Version(listed.good),))
    if theirs := flags.frozen.get(subject):
        said = replace(said, named=(Version(theirs),))
    first = [one for one in starts(known, given.get(spelled, "*"), said, report.day) if one in known]
    if not first:
        raise InputError(f"the package index has no release of {subject} in {given.get(spelled)}")
    matcher, seen = (
        OutputMatcher(parsed, {} if flags.compares else flags.symptom),
        last_seen(parsed, said, names, known),
    )
    interpretations = (
        plain if script else [flags.probe.framed(parsed, subject)] if flags.probe else readings_of(parsed, subject)
    )
    context = ReportContext(
        parsed, flags, packages, matcher, axes, known, said, seen, first, interpretations, releases, is_sure, script
    )
    if not script:
        return context
    # Nothing says on which release a script fails, so each one of its range may be the start.
    chosen = {cell.order for cell in plan.matrix(context.program(script.interpretation).draft.recipe(), releases, "")}
    return replace(
        context,
        starts=sorted(
            chosen & set(known),
            key=lambda one: (one == first[0] and bool(theirs or is_exact(given.get(spelled, "*"))), one),
            reverse=True,
        )
        or first,
    )
