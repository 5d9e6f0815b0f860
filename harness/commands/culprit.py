"""Find which of the packages that an upgrade moved broke the project's tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from platformdirs import user_state_path

from harness.base.errors import InputError, SourceError
from harness.base.host.disk import write_atomically
from harness.base.model.upgrade import Blamed, Cause, Upgrade
from harness.base.model.values import digest
from harness.base.text import count
from harness.pipeline.session import Options, Session
from harness.reports.upgrades.application import Application
from harness.reports.upgrades.inquest import Breakage, Inquest
from harness.reports.upgrades.mixes import Mixes
from harness.reports.upgrades.narrowing import Narrowing, Setting
from harness.reports.upgrades.shelf import Shelf
from harness.reports.upgrades.sides import Sides
from harness.reports.upgrades.suite import WHOLE, Suite, recipe_for

_USUAL_TIMEOUT, _USUAL_LIMITS = 600, {"memory": "4g", "pids": 2048}


@dataclass
class _Extras:
    """What is wanted beyond the releases, and what kept any of it from being found."""

    commits: str | bool
    report: bool
    folder: Path
    notes: list[str] = field(default_factory=list)

    def with_commit(self, narrowing: Narrowing, blamed: Blamed) -> Blamed:
        try:
            address = "" if self.commits is True else str(self.commits)
            return replace(blamed, commit=narrowing.commit(blamed, address)) if self.commits else blamed
        except (InputError, SourceError) as error:
            self.notes.append(f"No commit of {blamed.package} is named: {error}.")
            return blamed

    def drafted(self, setting: Setting, narrowing: Narrowing, blamed: Blamed) -> str | None:
        from harness.reports.upgrades.reporting import Reporter

        try:
            with setting.sources.progress.activity(f"Writing a script of the calls into {blamed.package}"):
                text = Reporter(setting, narrowing, blamed).draft()
        except InputError as error:
            self.notes.append(f"No report on {blamed.package} is drafted: {error}.")
            return None
        path = self.folder / f"{blamed.package}-{blamed.first_bad}-{digest(text)[:8]}.md"
        write_atomically(path, text.encode())
        return str(path)


def _cause(
    setting: Setting, breakage: Breakage, extras: _Extras, changes: Mapping[str, tuple[str | None, str | None]]
) -> Cause:
    mixes, packages, report = setting.mixes, list[Blamed](), None
    for name in breakage.packages:
        together = [name, *mixes.inseparable_from(name)]
        # Of packages that move only together, the one that the others are required by is the one that people choose.
        required = {
            canonicalize_name(need.name)
            for one in together
            if one in mixes.bad
            for need in setting.shelf.requires(mixes.bad[one], ())
        }
        lead = min(together, key=lambda one: (one in required, not all(changes[one])))
        narrowing = Narrowing(setting, breakage, lead)
        blamed = extras.with_commit(narrowing, narrowing.blamed())
        packages += [blamed, *(narrowing.companion(one, blamed) for one in together if one != lead)]
        report = report or (extras.drafted(setting, narrowing, blamed) if extras.report else None)
    along = mixes.forced_by(breakage.packages) - {one.package for one in packages}
    return Cause(
        packages=tuple(packages),
        tests=tuple(breakage.errors),
        error=next(iter(breakage.errors.values())),
        along={name: changes[name] for name in sorted(along)},
        report=report,
    )


def _why_no_search(inquest: Inquest) -> tuple[str, str]:
    """Say why no test counts as broken, with the good side's output if it fails too."""
    if WHOLE in inquest.good.failed:
        why = (
            f"the good side fails too ({inquest.good.failed[WHOLE]}), and the upgrade breaks no test that passes there"
        )
        return why, inquest.good.output
    return "the command passes on both sides", ""


def culprit(
    command: Sequence[str],
    options: Options | None = None,
    *,
    good: str = "HEAD",
    bad: str | None = None,
    python: str | None = None,
    groups: Sequence[str] = (),
    keys: Mapping[str, Any] = {},
    commits: str | bool = False,
    report: bool = False,
    report_folder: str | Path | None = None,
) -> Upgrade:
    """Run a command of the project in the current folder on the packages of two sides, and on mixes of them.

    A side is a file, a day or a git ref; the bad one is by default the lock as it is now. `keys` are a recipe's `env`,
    `services`, `system`, `limits` and `timeout`.
    """
    with Session(options or Options()) as session:
        application = Application.read(session.sources, Path.cwd().resolve(), tuple(command))
        python = application.python() if python in (None, "auto") else python
        limits = _USUAL_LIMITS | keys.get("limits", {})
        recipe = recipe_for({"timeout": _USUAL_TIMEOUT, "python": python, **keys, "limits": limits})
        shelf = Shelf(session, application, recipe.spec.python[0], recipe.system_packages)
        sides = Sides(session.sources, application, shelf, groups)
        asked = sides.read(good), sides.read(bad)
        old, new = ({wheel.name: wheel for wheel in lock.wheels} for lock in sides.locks(*asked))
        mixes = Mixes(old, new, shelf.needs(old, sides.roots), shelf.needs(new, sides.roots))
        changes = {name: (shelf.label(old.get(name)), shelf.label(new.get(name))) for name in sorted(mixes.moved)}
        upgrade = Upgrade(good=asked[0].label, bad=asked[1].label, python=shelf.base.minor, moved=changes)
        if not changes:
            advice = ". If the upgrade is committed, add --good HEAD~1" if good == "HEAD" else ""
            return replace(upgrade, stopped=f"{upgrade.good} and {upgrade.bad} have the same packages{advice}")
        session.progress.notice(
            f"{count(len(changes), 'package')} moved. Running both sides on Python {upgrade.python}."
        )
        suite, runs, width = (
            Suite(session, application, shelf, recipe),
            session.options.runs or 3,
            session.executor.capacity,
        )
        inquest = Inquest(suite, shelf, mixes, session.progress, runs, width)
        on_both = tuple(sorted(test for test in inquest.good.failed if test != WHOLE and inquest.bad.error(test)))
        if not inquest.broken:
            suite.finish()
            stopped, output = _why_no_search(inquest)
            return replace(upgrade, failing_on_both=on_both, stopped=stopped, output=output)
        setting = Setting(session.sources, shelf, suite, mixes, inquest, sides.roots, runs, width)
        extras = _Extras(commits, report, Path(report_folder or user_state_path("repro-harness") / "reports"))
        causes = tuple(_cause(setting, one, extras, changes) for one in inquest.breakages())
        suite.finish()
        return replace(
            upgrade,
            causes=causes,
            mixes=len(inquest.tried),
            failing_on_both=on_both,
            by_chance=tuple(sorted(inquest.by_chance)),
            unexplained=tuple(sorted(inquest.unexplained)),
            notes=tuple(extras.notes),
        )
