"""Find which upgraded packages broke the project's tests, and the newest pins with which they pass."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from harness.base.errors import InputError, SourceError, Stopped
from harness.base.host.disk import write_atomically
from harness.base.model.lock import TORCH_FAMILY
from harness.base.model.upgrade import Upgrade
from harness.base.model.values import digest
from harness.base.text import count, listed
from harness.pipeline.session import Options, Session, budgeted
from harness.upgrades.applying import how_to_apply
from harness.upgrades.environments.settings import read_settings
from harness.upgrades.environments.setup import Corrections, Setup, set_up
from harness.upgrades.environments.suite import ContainerSuite
from harness.upgrades.project.project import Project, read_project
from harness.upgrades.search.advice import Adviser
from harness.upgrades.search.answer import with_findings, with_same_packages
from harness.upgrades.search.causes import CauseSearch
from harness.upgrades.search.mixes import upgraded
from harness.upgrades.search.runs import Runs
from harness.upgrades.search.upgrade import Finding, UpgradeSearch

_USUAL_RUNS = 3


@dataclass
class _FollowUp:
    """Goes on from a cause to its commit and its drafted issue, and notes what kept either from being found."""

    session: Session
    setup: Setup
    suite: ContainerSuite
    commits: str | bool
    report_folder: Path | None
    notes: list[str] = field(default_factory=list)

    def add_commits(self, finding: Finding) -> None:
        from harness.upgrades.commits import find_commit

        address = "" if self.commits is True else str(self.commits)
        packages = {blamed.package: blamed for blamed in finding.cause.packages}
        for search in finding.searches:
            blamed = packages[search.name]
            try:
                commit = find_commit(self.session.sources, self.setup.resolver.local, search, blamed, address)
                packages[search.name] = replace(blamed, commit=commit)
            except (InputError, SourceError) as error:
                self.notes.append(f"No commit of {search.name} is named: {error}.")
        finding.cause = replace(finding.cause, packages=tuple(packages.values()))

    def add_report(self, finding: Finding, folder: Path) -> None:
        from harness.upgrades.reporting import Reporter

        search = next((search for search in finding.searches if search.has_releases), None)
        if not search:
            self.notes.append(f"No report on {finding.searches[0].name} is drafted: it has no two releases to compare.")
            return
        blamed = next(blamed for blamed in finding.cause.packages if blamed.package == search.name)
        sources = self.session.sources
        reporter = Reporter(
            self.suite, sources.store, search, blamed, self.setup.resolver.base.abi, self.session.executor.capacity
        )
        with sources.progress.activity(f"Writing a script of the calls into {blamed.package}"):
            text = reporter.draft()
        path = folder / f"{blamed.package}-{blamed.first_bad}-{digest(text)[:8]}.md"
        write_atomically(path, text.encode())
        finding.cause = replace(finding.cause, report=str(path))

    def run(self, findings: Sequence[Finding]) -> None:
        for finding in (finding for finding in findings if finding.is_on_the_bad_side):
            if self.commits:
                self.add_commits(finding)
            if self.report_folder:
                self.add_report(finding, self.report_folder)


def _notes_on_the_setup(project: Project, setup: Setup) -> Iterator[str]:
    if secrets := project.files.secrets:
        more = [f"{len(secrets) - 5} more"] if secrets[5:] else []
        yield f"Left out, since they look like secrets and git does not track them: {listed([*secrets[:5], *more])}."
    for name, reason in setup.left_out.items():
        yield f"{name} was left out of both sides: {reason}."
    pins = setup.bad.contents.versions
    for name in TORCH_FAMILY:
        wheel = setup.bad_wheels.get(name)
        if wheel and (wheel.source == "cpu-index" or "+" in pins.get(name, "")):
            build = "its CPU build" if wheel.source == "cpu-index" else "the package index's build"
            yield f"{name} was run as {build}, and not as the lock's own file."


def _before_any_run(project: Project, setup: Setup) -> Upgrade:
    sides = (setup.good_wheels, setup.bad_wheels)
    labels = [{name: setup.resolver.label(wheel) for name, wheel in wheels.items()} for wheels in sides]
    return Upgrade(
        good=setup.good.label,
        bad=setup.bad.label,
        python=setup.resolver.base.minor,
        moved={name: (labels[0].get(name), labels[1].get(name)) for name in sorted(upgraded(*sides))},
        notes=tuple(_notes_on_the_setup(project, setup)),
    )


def _searched(session: Session, project: Project, follow_up: _FollowUp, upgrade: Upgrade) -> Upgrade:
    setup = follow_up.setup
    session.progress.notice(
        f"{count(len(upgrade.moved), 'package')} changed. Running both sides on Python {upgrade.python}."
    )
    runs = Runs.of_both_sides(follow_up.suite, setup.good_wheels, setup.bad_wheels, session.options.runs or _USUAL_RUNS)
    if not upgrade.moved:
        follow_up.suite.finish()
        return with_same_packages(upgrade, runs)
    contents = setup.bad.contents
    is_plain_file = not (contents.tool or contents.compilers or setup.bad.day)
    adviser = Adviser(setup.resolver, setup.good_wheels, setup.bad_wheels, keeps_unneeded=is_plain_file)
    causes = CauseSearch(runs, session.progress, session.executor.capacity)
    search = UpgradeSearch(setup.resolver, runs, causes, adviser, project.files, session.progress)
    is_cut_short = False
    try:
        search.run()
        follow_up.run(search.findings)
    except Stopped:
        is_cut_short = True
    upgrade = with_findings(
        replace(upgrade, notes=(*upgrade.notes, *follow_up.notes)), search, is_cut_short=is_cut_short
    )
    if not is_cut_short:
        follow_up.suite.finish()
    if not upgrade.fix:
        return upgrade
    command = how_to_apply(upgrade.fix, contents, setup.manifests[0], is_a_day=bool(setup.bad.day))
    return replace(upgrade, fix=replace(upgrade.fix, command=command))


def culprit(
    command: Sequence[str],
    options: Options | None = None,
    *,
    good: str = "HEAD",
    bad: str | None = None,
    python: str | None = None,
    groups: Sequence[str] = (),
    without_groups: Sequence[str] = (),
    requirements: Sequence[str] = (),
    requirements_files: Sequence[str] = (),
    keys: Mapping[str, Any] = {},
    commits: str | bool = False,
    report: bool = False,
    report_folder: str | Path | None = None,
    budget: float | None = None,
) -> Upgrade:
    """Run a command of the project in the current folder on the packages of two sides, and on mixes of them.

    A side is a file, a day or a git ref; the bad one is by default the lock as it is now. `keys` are a recipe's `env`,
    `services`, `system`, `limits` and `timeout`.
    """
    corrections = Corrections(
        groups=groups, without_groups=without_groups, requirements=requirements, requirements_files=requirements_files
    )
    drafts = Path(report_folder or user_state_path("repro-harness") / "reports") if report else None
    upgrade = Upgrade(good=good, bad=bad or "the lock as it is now")
    with Session(options or Options()) as session, session.cache.scratch() as scratch, budgeted(session, budget):
        try:
            project = read_project(session.sources, Path.cwd().resolve(), command, scratch)
            settings = read_settings(project.python() if python in (None, "auto") else str(python), keys)
            setup = set_up(session, project, settings, corrections, good=good, bad=bad)
            upgrade = _before_any_run(project, setup)
            suite = ContainerSuite(session, project, setup.resolver, settings)
            return _searched(session, project, _FollowUp(session, setup, suite, commits, drafts), upgrade)
        except Stopped:
            return replace(upgrade, stopped="the budget ran out before both sides had been run; raise --budget")
