"""Find which upgraded packages broke the project's tests, and the newest pins with which they pass.

This connects the parts of `harness.upgrades`. The search itself is explained in `upgrades/search/__init__.py`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from harness.base.errors import InputError, SourceError, Stopped
from harness.base.host.disk import write_atomically
from harness.base.model.cell import SIMULATED_GPUS
from harness.base.model.lock import TORCH_FAMILY, simulation_obstacle
from harness.base.model.upgrade import Upgrade
from harness.base.model.values import digest
from harness.base.text import count, listed
from harness.pipeline.session import Options, Session, time_limit
from harness.upgrades.applying import how_to_apply
from harness.upgrades.environments.settings import read_settings
from harness.upgrades.environments.setup import DependencyFlags, Setup, set_up
from harness.upgrades.environments.suite import ContainerSuite
from harness.upgrades.project.project import Project, read_project
from harness.upgrades.search.advice import Adviser
from harness.upgrades.search.answer import with_findings, with_same_packages
from harness.upgrades.search.causes import CauseSearch
from harness.upgrades.search.findings import Finding
from harness.upgrades.search.mixes import changed_packages
from harness.upgrades.search.runs import Runs
from harness.upgrades.search.upgrade import UpgradeSearch

_USUAL_RUNS = 3
_MOST_SECRETS_NAMED = 5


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

    A side is a file, a day or a git ref. By default, the bad side is the lock as it is now.
    `keys` may have a recipe's `env`, `services`, `system`, `limits`, `timeout` and `variant`.
    """
    flags = DependencyFlags(
        groups=groups, without_groups=without_groups, requirements=requirements, requirements_files=requirements_files
    )
    drafts_folder = None
    if report:
        drafts_folder = Path(report_folder or user_state_path("repro-harness") / "reports")
    upgrade = Upgrade(good=good, bad=bad or "the lock as it is now")
    with Session(options or Options()) as session, session.cache.scratch() as scratch, time_limit(session, budget):
        try:
            project = read_project(session.sources, Path.cwd().resolve(), command, scratch)
            if python in (None, "auto"):
                python = project.choose_python()
            settings = read_settings(str(python), keys)
            setup = set_up(session, project, settings, flags, good=good, bad=bad)
            upgrade = _describe_setup(project, setup)
            if settings.variant == "cuda-sim":
                _check_torch_can_be_simulated(setup)
                upgrade = replace(upgrade, notes=(*upgrade.notes, f"The tests ran on {SIMULATED_GPUS}."))
            suite = ContainerSuite(session, project, setup.resolver, settings)
            return _CulpritRun(session, project, setup, suite, commits, drafts_folder).run(upgrade)
        except Stopped:
            return replace(upgrade, stopped="the budget ran out before both sides had been run; raise --budget")


def _check_torch_can_be_simulated(setup: Setup) -> None:
    for wheels in (setup.good_wheels, setup.bad_wheels):
        obstacle = simulation_obstacle(setup.resolver.lock_of(wheels.values()))
        if obstacle:
            raise InputError(obstacle)


def _describe_setup(project: Project, setup: Setup) -> Upgrade:
    """Return the part of the answer that is known before any run."""
    good_versions = {name: setup.resolver.label(wheel) for name, wheel in setup.good_wheels.items()}
    bad_versions = {name: setup.resolver.label(wheel) for name, wheel in setup.bad_wheels.items()}
    changed = sorted(changed_packages(setup.good_wheels, setup.bad_wheels))
    return Upgrade(
        good=setup.good.label,
        bad=setup.bad.label,
        python=setup.resolver.base.minor,
        moved={name: (good_versions.get(name), bad_versions.get(name)) for name in changed},
        notes=tuple(_notes_on_the_setup(project, setup)),
    )


def _notes_on_the_setup(project: Project, setup: Setup) -> list[str]:
    """Say how the containers differ from the user's own environment."""
    notes = []
    secrets = project.files.secrets
    if secrets:
        names = secrets[:_MOST_SECRETS_NAMED]
        if len(secrets) > len(names):
            names.append(f"{len(secrets) - len(names)} more")
        reason = "since they look like secrets and git does not track them"
        notes.append(f"These files were not copied into the containers, {reason}: {listed(names)}.")
    for name, reason in setup.left_out.items():
        notes.append(f"{name} was left out of both sides: {reason}.")
    locked_versions = setup.bad.contents.versions
    for name in TORCH_FAMILY:
        wheel = setup.bad_wheels.get(name)
        if not wheel:
            continue
        if wheel.source == "cpu-index":
            notes.append(f"{name} was run as its CPU build, and not as the lock's own file.")
        elif "+" in locked_versions.get(name, ""):
            notes.append(f"{name} was run as the package index's build, and not as the lock's own file.")
    return notes


@dataclass
class _CulpritRun:
    """Runs the search on two prepared sides, and then what --commits and --report ask for."""

    session: Session
    project: Project
    setup: Setup
    suite: ContainerSuite
    commits: str | bool
    drafts_folder: Path | None
    _notes: list[str] = field(default_factory=list)
    """Why a commit could not be named, or a report could not be drafted."""

    def run(self, upgrade: Upgrade) -> Upgrade:
        setup = self.setup
        self.session.progress.notice(
            f"{count(len(upgrade.moved), 'package')} changed. Running both sides on Python {upgrade.python}."
        )
        usual_runs = self.session.options.runs or _USUAL_RUNS
        runs = Runs.of_both_sides(self.suite, good=setup.good_wheels, bad=setup.bad_wheels, usual_runs=usual_runs)
        if not upgrade.moved:
            self.suite.discard_results()
            return with_same_packages(upgrade, runs)

        search = self._make_search(runs)
        is_cut_short = False
        try:
            search.run()
            self._follow_up(search.findings)
        except Stopped:
            is_cut_short = True
        upgrade = replace(upgrade, notes=(*upgrade.notes, *self._notes))
        upgrade = with_findings(upgrade, search, is_cut_short=is_cut_short)
        # The results of a search that was cut short are kept, so that the same command can go on from them.
        if not is_cut_short:
            self.suite.discard_results()

        if not upgrade.fix:
            return upgrade
        steps = how_to_apply(upgrade.fix, setup.bad.contents, setup.manifests[0], is_a_day=bool(setup.bad.day))
        return replace(upgrade, fix=replace(upgrade.fix, command=steps))

    def _make_search(self, runs: Runs) -> UpgradeSearch:
        setup = self.setup
        progress = self.session.progress
        contents = setup.bad.contents
        is_plain_file = not (contents.tool or contents.compile_commands or setup.bad.day)
        adviser = Adviser(setup.resolver, good=setup.good_wheels, bad=setup.bad_wheels, keeps_unneeded=is_plain_file)
        causes = CauseSearch(runs, progress, parallel_runs=self.session.executor.capacity)
        return UpgradeSearch(setup.resolver, runs, causes, adviser, self.project.files, progress)

    def _follow_up(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            if not finding.is_on_the_bad_side:
                continue
            if self.commits:
                self._add_commits(finding)
            if self.drafts_folder:
                self._add_report(finding, self.drafts_folder)

    def _add_commits(self, finding: Finding) -> None:
        from harness.upgrades.commits import find_commit

        address = "" if self.commits is True else str(self.commits)
        packages = {blamed.package: blamed for blamed in finding.cause.packages}
        for search in finding.searches:
            blamed = packages[search.name]
            try:
                commit = find_commit(self.session.sources, self.setup.resolver.local, search, blamed, address)
            except (InputError, SourceError) as error:
                self._notes.append(f"Could not find the commit in {search.name}: {error}.")
            else:
                packages[search.name] = replace(blamed, commit=commit)
        finding.cause = replace(finding.cause, packages=tuple(packages.values()))

    def _add_report(self, finding: Finding, folder: Path) -> None:
        from harness.upgrades.reporting import Reporter

        search = next((search for search in finding.searches if search.has_releases), None)
        if not search:
            reason = "the two sides do not both have a release of it from an index"
            self._notes.append(f"No report was drafted for {finding.searches[0].name}: {reason}.")
            return
        blamed = next(blamed for blamed in finding.cause.packages if blamed.package == search.name)
        reporter = Reporter(
            suite=self.suite,
            store=self.session.sources.store,
            search=search,
            blamed=blamed,
            python=self.setup.resolver.base.abi,
            parallel_runs=self.session.executor.capacity,
        )
        with self.session.progress.activity(f"Writing a script of the calls into {blamed.package}"):
            text = reporter.draft()
        path = folder / f"{blamed.package}-{blamed.first_bad}-{digest(text)[:8]}.md"
        write_atomically(path, text.encode())
        finding.cause = replace(finding.cause, report=str(path))
