"""Reports on the package `widget`, whose runs are scripted and take no time."""

from types import SimpleNamespace

import pytest
from packaging.version import Version
from support import made_up
from support.tables import did as outcome_from_text

from harness.base.model.release import Download, Release
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.report import report_from_text
from harness.reports.reproduction.context import open_context
from harness.reports.reproduction.probe_runner import ProgramRuns
from harness.reports.reproduction.table_builder import TableBuilder

WHEEL = Download(filename="any.whl", url="", sha256=None, size=1, uploaded=None, requires_python=None, yanked=False)
RELEASES = {Version(version): Release(version=version, files=(WHEEL,)) for version in ("0.9", "1.0", "1.1", "1.2")}


class ScriptedRunner:
    """Takes the place of ProbeRunner.

    `outcomes` has what each statement does: a text such as "5" or "KeyError: 'x'", a StatementOutcome, a dict of those
    by release, or a function of the program that returns any of these. Other statements do nothing.
    """

    head = None

    def __init__(self, outcomes):
        self._outcomes = outcomes
        self.commits = {}

    def _outcome(self, code, program, revision):
        outcome = self._outcomes.get(code, "")
        if callable(outcome):
            outcome = outcome(program)
        if isinstance(outcome, dict):
            outcome = outcome.get(str(revision), "")
        if isinstance(outcome, str):
            return outcome_from_text(outcome)
        return outcome

    def observe(self, program, revision, runs=1):
        steps = list(enumerate(program.interpretation.steps))
        if program.interpretation.kind != "session":
            steps = steps[-1:]
        outcomes = {position: self._outcome(step.code, program, revision) for position, step in steps}
        entry = made_up.entry(revision, "G")
        return ProgramRuns(entry, (made_up.run(made_up.returned()),) * runs, (outcomes,) * runs, frozenset())

    def lock(self, program, cell):
        return SimpleNamespace(versions={}, wheels=[WHEEL, WHEEL])

    def installed_packages(self, program, release):
        return {"widget"}

    def count_series(self, program):
        return 1

    def oldest_python(self, program, cell):
        return "3.8"


@pytest.fixture
def scripted_runner():
    return ScriptedRunner


@pytest.fixture
def context_of():
    """Return a function that opens a report, given as text or as a Report."""

    def open_report(report, script=None, **flags):
        if isinstance(report, str):
            report = report_from_text("issue", "issue.md", report)
        return open_context(report, Flags(**flags), lambda name: RELEASES, script)

    return open_report


@pytest.fixture
def builder_of(context_of):
    """Return a function that begins the table of a report on release 1.0, with scripted outcomes."""

    def begin_table(report, outcomes, **flags):
        context = context_of(report, **flags)
        program = context.program(context.interpretations[0])
        return TableBuilder.run_start(context, ScriptedRunner(outcomes), [program], Version("1.0"))

    return begin_table
