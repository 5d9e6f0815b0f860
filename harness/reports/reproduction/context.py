"""All that is known of a report before anything is run."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.base.errors import InputError, NoSuchPackage
from harness.base.model.release import ReleaseLookup, ReleaseMap
from harness.base.model.report import Report
from harness.recipes import plan
from harness.recipes.normalise import is_exact, without_extras
from harness.recipes.syntax.statements import tree_of
from harness.reports.parsing import declined
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.draft import Draft, WantedReleases, safe_name
from harness.reports.parsing.flags import Flags, parse_requirements
from harness.reports.parsing.interpret import interpretations_of, unframed_interpretations, with_usual_imports
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.missing_dependencies import hub_inputs
from harness.reports.parsing.modules import imported_by, names_of
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.output_matcher import OutputMatch, OutputMatcher
from harness.reports.parsing.packages import Packages
from harness.reports.parsing.parsed import ParsedReport, parse
from harness.reports.parsing.script import Script
from harness.reports.parsing.start_releases import choose_start_releases, releases_in_range
from harness.reports.parsing.versions import VersionMentions, find_version_mentions, last_seen

from .probe_runner import Program

# In seconds. A report's code is mostly quick. With the usual timeout, a statement that waits for input or for a window
# would take a minute.
_TIMEOUT = "20"
_TIMEOUT_WITH_TORCH_OR_RANKS = "60"


@dataclass(frozen=True)
class ReportContext:
    """A parsed report with the user's flags, its subject, and the releases to try. `open_context` makes one."""

    parsed: ParsedReport
    flags: Flags
    packages: Packages
    matcher: OutputMatcher
    axes: dict[str, WantedReleases]
    """The packages to vary, each with the range that the user gave. The first is the subject, with its extras."""
    releases: ReleaseMap
    """The subject's releases."""
    mentioned: VersionMentions
    """The versions of the subject that the report names."""
    last_seen: Version | None
    """The newest release on which anybody in the thread saw the bug."""
    starts: Sequence[Version]
    """The releases on which to look for the bug, the most likely first."""
    interpretations: Sequence[Interpretation]
    lookup: ReleaseLookup
    is_subject_sure: bool
    """False where the subject is only a guess among several packages that the code uses."""
    script: Script | None = None
    """The script, if the user gave one in place of a report."""

    def reopen(self, flags: Flags, *, subject: str | None = None) -> "ReportContext":
        """Read the same report with other flags, or with another subject."""
        return open_context(self.parsed.report, flags, self.lookup, self.script, subject)

    @property
    def name(self) -> str:
        """The name of the report's recipe, record and ruling."""
        return safe_name(self.parsed.report.name)

    @property
    def subject(self) -> str:
        return without_extras(next(iter(self.axes)))

    @property
    def is_release_known(self) -> bool:
        """Whether the reporter's release is known: the report names one or has a date, or the user has named one."""
        return bool(self.mentioned.named or self.parsed.report.day or len(self.starts) == 1)

    @property
    def earlier_named(self) -> Version | None:
        """The nearest release before the reporter's that the report names, whatever it says about it."""
        named = (*self.mentioned.good, *self.mentioned.named)
        return max((release for release in named if release < self.starts[0]), default=None)

    @property
    def oldest(self) -> Version | None:
        """The oldest release that a search may run. It keeps to the range that the user gave."""
        if self.script:
            return min(self.starts)
        allowed = self._releases_in_range()
        if allowed and min(allowed) > min(self.releases):
            return min(allowed)
        return None

    @property
    def newest(self) -> Version | None:
        """The newest release that a search may run, if the user's range ends before the subject's releases do."""
        allowed = self._releases_in_range()
        if allowed and max(allowed) < plan.newest_version(self.releases):
            return max(allowed)
        return None

    def _releases_in_range(self) -> list[Version]:
        """Return the subject's releases in the ranges of --with. Exact versions alone only say where to start."""
        subject_with_extras = next(iter(self.axes))
        ranges = [parse_requirements([line]).get(subject_with_extras, "*") for line in self.flags.packages]
        specifiers = [SpecifierSet(text) for text in ranges if text != "*" and not is_exact(text)]
        if not specifiers:
            return []
        return [*self.starts, *(release for specifier in specifiers for release in specifier.filter(self.releases))]

    def matrix(self, start: Version) -> dict[str, WantedReleases]:
        """Return the `matrix` of a recipe whose bug shows on `start`."""
        releases = [start]
        if self.earlier_named and not self.flags.forward:
            releases.insert(0, self.earlier_named)
        versions = dict.fromkeys(self.releases[release].version for release in releases)
        if self.script:
            return self.axes
        subject_with_extras = next(iter(self.axes))
        last = self.releases[self.newest].version if self.newest else "latest"
        return {subject_with_extras: WantedReleases(tuple(dict.fromkeys((*versions, last))))}

    def has_subject(self, modules: Iterable[str]) -> bool:
        """Say whether one of these top-level modules belongs to the subject."""
        subject = self.subject
        return any(without_extras(self.package_of(module)) == subject for module in modules)

    def package_of(self, module: str) -> str:
        """Return the package that provides a module. An unknown module is taken to have its package's name."""
        return self.packages.of_module(module) or module.lower()

    def imports_subject(self, code: str) -> bool:
        tree = tree_of(code)
        if not tree:
            return False
        return self.has_subject(imported_by(tree))

    def is_from_main_post(self, interpretation: Interpretation, position: int) -> bool:
        """Say whether a step is from the report's own post or the first post that has code, or was added by us."""
        block = interpretation.steps[position].block
        if not block or block.post in self.parsed.main_posts:
            return True
        for step in interpretation.steps:
            if step.block and step.kind == "typed":
                return block.post is step.block.post
        return False

    def match_outcome(
        self, interpretation: Interpretation, position: int, outcome: StatementOutcome
    ) -> OutputMatch | None:
        """Return the part of a step's outcome that the report shows too, if any."""
        if self.script:
            return _match_script_outcome(outcome)
        match = self.matcher.match(interpretation, position, outcome)
        if match and self._fails_without_subject(interpretation, position, outcome):
            return None
        return match

    def _fails_without_subject(self, interpretation: Interpretation, position: int, outcome: StatementOutcome) -> bool:
        """Say whether the subject has no part in a step's error, as in the code after "numpy raises the same"."""
        if interpretation.kind != "session" or interpretation.supplied_probe_name:
            return False
        if not outcome.error or self.has_subject(outcome.traceback_modules):
            return False
        leading_up = interpretation.with_only_steps(interpretation.needed_for(position))
        if self.has_subject(leading_up.imports):
            return False
        if not self.is_from_main_post(interpretation, position):
            return True
        # If the report imports the subject nowhere, the subject works unseen: a plugin, or another package's backend.
        return any(self.imports_subject(step.code) for step in self.parsed.steps)

    def program(self, interpretation: Interpretation) -> Program:
        """Return an interpretation with the packages and settings that the report and the flags give it."""
        positions = range(len(interpretation.steps))
        main_code = interpretation.with_only_steps(
            [at for at in positions if self.is_from_main_post(interpretation, at)]
        )
        users_pins = parse_requirements(self.flags.packages[1:])
        pinned_by_user = {without_extras(name) for name in users_pins}
        needed = [name for name in self.packages.needed_by(main_code) if without_extras(name) not in pinned_by_user]
        timeout = _TIMEOUT
        if interpretation.launcher or "torch" in (self.subject, *needed):
            timeout = _TIMEOUT_WITH_TORCH_OR_RANKS
        draft = Draft(
            name=self.name,
            probe=b"",
            matrix=self.matrix(self.starts[0]),
            pins={name: self._listed_pin(name) for name in needed} | users_pins,
            args=interpretation.args,
            env=interpretation.env,
            timeout=timeout,
            inputs=tuple(hub_inputs(main_code.source)),
        )
        if interpretation.launcher:
            draft = replace(draft, launcher=(interpretation.launcher,), launcher_args=interpretation.launcher_args)
        if self.script:
            draft = replace(draft, probe=self.script.source, timeout=None, user_files=self.script.pytest_files)
        address = self.parsed.report.address
        folder = Path() if "://" in address else Path(address).parent
        return Program(interpretation, self.flags.applied_to(draft, folder))

    def _listed_pin(self, name: str) -> str:
        """Return a package's version from the two lists of pins that the report compares, or else "*"."""
        compared = self.packages.compared_pins
        if not compared:
            return "*"
        return compared.others.get(without_extras(name), "*")


def _match_script_outcome(outcome: StatementOutcome) -> OutputMatch | None:
    """A script is given to show a failure, so any failure counts, unless the script lacked something that it needs."""
    is_removed_name = outcome.text.startswith("AttributeError: module") and outcome.raised_by == "probe"
    if outcome.fails and (is_removed_name or not outcome.lacks):
        return OutputMatch(is_failure=True, error=outcome.error)
    return None


def open_context(
    report: Report, flags: Flags, releases: ReleaseLookup, script: Script | None = None, subject: str | None = None
) -> ReportContext:
    """Gather all that is known of a report without a run. Raises Declined if no run could show anything.

    `subject` is given where runs have shown which package the report is about.
    """
    parsed = parse(report)
    users_ranges = parse_requirements(flags.packages)
    _decline_if_tool_is_needed(parsed, flags)
    packages = Packages(parsed, list(users_ranges), flags.frozen_versions, releases)
    unframed = _unframed_interpretations(parsed, flags, script)

    subject_with_extras = subject
    if users_ranges or not subject_with_extras:
        subject_with_extras = _choose_subject(parsed, packages, unframed)
    is_subject_sure = bool(subject) or packages.is_named_as_subject(without_extras(subject_with_extras), unframed)
    axes = _axes(subject_with_extras, flags, releases)
    subject = without_extras(subject_with_extras)
    known = releases(subject)
    parsed = _with_commands_of_subject(parsed, subject)

    mentioned = _versions_mentioned(parsed, subject, known, packages, flags.frozen_versions)
    wanted_range = users_ranges.get(subject_with_extras, "*")
    start_releases = [
        release for release in choose_start_releases(known, wanted_range, mentioned, report.day) if release in known
    ]
    if not start_releases:
        raise InputError(f"the package index has no release of {subject} in {users_ranges.get(subject_with_extras)}")

    context = ReportContext(
        parsed=parsed,
        flags=flags,
        packages=packages,
        matcher=OutputMatcher(parsed, {} if flags.compares else flags.symptom),
        axes=axes,
        releases=known,
        mentioned=mentioned,
        last_seen=last_seen(parsed, mentioned, names_of(subject), known),
        starts=start_releases,
        interpretations=unframed if script else _framed_interpretations(parsed, flags, subject),
        lookup=releases,
        is_subject_sure=is_subject_sure,
        script=script,
    )
    if script:
        context = replace(context, starts=_script_starts(context, script, subject=subject, wanted_range=wanted_range))
    return context


def _decline_if_tool_is_needed(parsed: ParsedReport, flags: Flags) -> None:
    """Raise Declined if the symptom shows only under a tool such as valgrind, and no probe shows it otherwise."""
    if flags.probe:
        return
    missing = declined.missing_tool_reason(parsed)
    if missing:
        raise Declined(missing)


def _with_commands_of_subject(parsed: ParsedReport, subject: str) -> ParsedReport:
    """Parse the report again if it may run the subject as a command, as in "widget check --all"."""
    if re.search(rf"(?m)(^|[` ]){subject} [a-z-]", parsed.main_text):
        return parse(parsed.report, subject)
    return parsed


def _unframed_interpretations(parsed: ParsedReport, flags: Flags, script: Script | None) -> list[Interpretation]:
    """Return the code as it was given. That needs no subject, and so can be used to guess the subject."""
    if script:
        interpretations = [script.interpretation]
    else:
        interpretations = [with_usual_imports(plain) for plain in unframed_interpretations(parsed) if plain.steps]
    if flags.probe:
        interpretations.append(flags.probe.interpretation())
    return interpretations


def _framed_interpretations(parsed: ParsedReport, flags: Flags, subject: str) -> Sequence[Interpretation]:
    """Return the programs to run, each with the set-up that its subject needs, such as Django's settings."""
    if flags.probe:
        return [flags.probe.framed(parsed, subject)]
    return interpretations_of(parsed, subject)


def _choose_subject(parsed: ParsedReport, packages: Packages, interpretations: Sequence[Interpretation]) -> str:
    """Return the package that a report is about, with any extras. Raises Declined if the report names none."""
    subject = packages.subject(interpretations)
    if not subject and any(interpretation.supplied_probe_name for interpretation in interpretations):
        subject = packages.subject(())
    if subject:
        return subject

    if not interpretations:
        raise Declined(declined.no_program_reason(parsed))
    if parsed.report.repository:
        raise NoSuchPackage(f'the package index has no package "{packages.repository}", nor one that the report names')
    modules = [module for interpretation in interpretations for module in interpretation.imports]
    advice = f"Name the package: {Flags().command(parsed.report.address)} --with PACKAGE"
    if modules:
        raise Declined(f"it imports `{modules[0]}`, and names no package that has it", advice)
    raise Declined("it names no package", advice)


def _axes(subject_with_extras: str, flags: Flags, releases: ReleaseLookup) -> dict[str, WantedReleases]:
    """Return the releases to run for each package of --with, or else for the subject."""
    ranges_by_name: dict[str, list[str]] = {}
    for requirement in flags.packages or [subject_with_extras]:
        for name, wanted_range in parse_requirements([requirement]).items():
            ranges_by_name.setdefault(name, []).append(wanted_range)

    axes: dict[str, WantedReleases] = {}
    for name, ranges in ranges_by_name.items():
        known = releases(without_extras(name))
        if not known:
            raise NoSuchPackage(f'the package index has no package "{without_extras(name)}"')
        is_subject = not axes
        is_any_release = ranges == ["*"]
        frozen_version = flags.frozen_versions.get(without_extras(name))
        wanted = list(ranges)
        if is_any_release and frozen_version:
            wanted = [f">={frozen_version}"]
        if is_subject and len(ranges) == 1 and is_exact(ranges[0]):
            wanted.append("latest")
        if is_any_release and not flags.pick:
            axes[name] = releases_in_range(wanted[0], known)
        else:
            axes[name] = WantedReleases(tuple(wanted), flags.pick)
    return axes


def _versions_mentioned(
    parsed: ParsedReport, subject: str, known: ReleaseMap, packages: Packages, frozen: Mapping[str, str]
) -> VersionMentions:
    """Return the subject's versions that the report names. Two lists of pins overrule its prose, and --freeze both."""
    mentioned = find_version_mentions(parsed.main_text, names_of(subject), known)
    compared = packages.compared_pins
    if compared and compared.package == subject and {Version(compared.good), Version(compared.bad)} <= known.keys():
        mentioned = replace(mentioned, named=(Version(compared.bad),), good=(Version(compared.good),))
    if frozen.get(subject):
        # The index lacks a development version, so the search begins at the release before it.
        earlier = [version for version in known if version <= Version(frozen[subject])]
        if earlier:
            mentioned = replace(mentioned, named=(max(earlier),))
    return mentioned


def _script_starts(context: ReportContext, script: Script, *, subject: str, wanted_range: str) -> Sequence[Version]:
    """Return the releases of a script's range, newest first, after the one that the user has named, if any.

    Nothing says on which release a script fails, so each of them may be the start.
    """
    recipe = context.program(script.interpretation).draft.recipe()
    planned = {cell.order for cell in plan.matrix_cells(recipe, context.lookup, "")}
    releases = sorted(planned & set(context.releases), reverse=True)
    is_named_by_user = context.flags.frozen_versions.get(subject) or is_exact(wanted_range)
    if is_named_by_user:
        releases.sort(key=lambda release: release != context.starts[0])
    return releases or context.starts
