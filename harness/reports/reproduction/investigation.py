"""Investigate one report, from its parsed text to what may be claimed.

1. `reproduction_search.py` finds a release on which the report's code does what the report says. That begins a table.
2. `write_up.py` has the gate conclude from that table, which makes more runs, and turns the conclusion into a recipe.
3. `probe_validation.py` checks the answer of a supplied probe against the report.
4. If nothing can be claimed, `declining.py` or `no_claim.py` says why.
"""

from dataclasses import replace

from packaging.version import Version

from harness.base.errors import Stopped
from harness.base.model.state import State
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.gpu_code import TORCH_LIBRARIES
from harness.reports.parsing.packages import BACKGROUND_PACKAGES

from . import no_claim
from .conclusion import Reason
from .context import ReportContext
from .declining import decline_if_nothing_ran, runnable_interpretations
from .drafting import titled_draft
from .findings import InvestigationResult, NothingFound, RecipeFound, ScriptWithoutBug
from .probe_runner import MOST_RUNS, OutOfRuns, ProbeRunner
from .probe_validation import validate_probe_finding
from .reproduction_search import ReproductionSearch
from .table_builder import TableBuilder
from .write_up import write_up


def investigate(context: ReportContext, probe_runner: ProbeRunner) -> InvestigationResult:
    """Run a report's programs, and write up what the gate allows. Raises Declined if there is nothing to run."""
    probe_runner.purposes = _purposes_of_releases(context)
    search = ReproductionSearch(context, probe_runner)
    try:
        return _investigate(context, probe_runner, search)
    except OutOfRuns:
        note = _out_of_runs_note(context)
        return NothingFound(context=context, state=State.NOT_SHOWN, reason=Reason.OUT_OF_RUNS, notes=(note,))
    except Stopped:
        notes = tuple(no_claim.results_so_far(search.attempts))
        return NothingFound(context=context, state=State.TROUBLE, reason=Reason.OUT_OF_TIME, notes=notes)


def _purposes_of_releases(context: ReportContext) -> dict[Version, str]:
    """Say why the releases are run that matter most. Of several reasons for one release, the last one here is given."""
    purposes = dict.fromkeys(context.starts, "to look for the bug")
    final_releases = [release for release in context.releases if not release.is_prerelease]
    if final_releases:
        purposes[max(final_releases)] = "the newest release"
    purposes.update(dict.fromkeys(context.mentioned.named, "which the report names"))
    purposes.update(dict.fromkeys(context.mentioned.good, "which the report says works"))
    return purposes


def _investigate(context: ReportContext, probe_runner: ProbeRunner, search: ReproductionSearch) -> InvestigationResult:
    interpretations = runnable_interpretations(context)
    if context.flags.compares or (context.script and context.flags.symptom):
        return _recipe_from_flags(search.find_start(interpretations, is_quick=True))

    builder = search.find_start(interpretations)
    package = _other_package_at_fault(builder)
    if package:
        probe_runner.notice(
            f"The failure comes from {package}, and not from {context.subject}, so that is the subject."
        )
        return investigate(context.reopen(context.flags, subject=package), probe_runner)

    finding = write_up(builder)
    if context.flags.probe and not isinstance(finding, NothingFound):
        finding = validate_probe_finding(builder, finding)
    if isinstance(finding, NothingFound):
        return _explain_no_claim(builder, finding, search)
    return finding


def _out_of_runs_note(context: ReportContext) -> str:
    note = f"Stopped after {MOST_RUNS} runs without an answer."
    if context.script or context.flags.probe:
        return note
    command = context.flags.command(context.parsed.report.address)
    return f"{note} Give a short script that shows the bug: {command} --probe FILE"


def _recipe_from_flags(builder: TableBuilder) -> RecipeFound:
    """Make a recipe with the user's own symptom. That is a symptom of the whole program, so nothing is guessed."""
    context = builder.context
    symptom = context.flags.symptom_keys()
    if context.flags.lacks_baseline:
        symptom["than"] = _release_to_compare_with(context)
    draft = replace(titled_draft(builder, builder.programs[0]), symptoms=(symptom,), timeout=context.flags.timeout)
    if draft.kind == "session":
        draft = replace(draft, kind="script")
    return RecipeFound(
        context=context, state=State.REPRODUCED, reason=Reason.NAMED_BY_FLAGS, draft=draft, start=builder.table.start
    )


def _release_to_compare_with(context: ReportContext) -> str:
    """Return the default for --than. Raises Declined if there is none."""
    if context.script:
        return str(min(context.starts))
    if context.mentioned.good:
        return str(context.mentioned.good[0])
    command = context.flags.command(context.parsed.report.address)
    raise Declined("it names no release that was fine", f"Name one to compare with: {command} --than VERSION")


def _other_package_at_fault(builder: TableBuilder) -> str | None:
    """Return the package that gives the reported failure, if the subject was a guess and has no part in that.

    The frames of the run's own traceback name that package. Without any, it is the one whose function is called.
    """
    context = builder.context
    # An error in a library that trains is mostly raised by torch, which it has called wrongly.
    if context.is_subject_sure or context.subject in TORCH_LIBRARIES:
        return None
    table = builder.table
    rows = [row for row in table.rows_as_reported if table.result(row).pasted]
    in_frames = [module for row in rows for module in table.result(row).outcome.traceback_modules]
    called = [builder.program_of(row).interpretation.called_module(builder.position_of(row)) for row in rows]
    if None in called and not in_frames:
        return None
    modules = in_frames + [module for module in called if module and module not in BACKGROUND_PACKAGES]
    if context.has_subject(modules):
        return None

    programs = builder.active_programs
    for module in modules:
        if not any(module in program.interpretation.imports for program in programs):
            continue
        package = context.package_of(module)
        if any(package in program.settings.pins for program in programs):
            return package
    return None


def _explain_no_claim(
    builder: TableBuilder, finding: NothingFound, search: ReproductionSearch
) -> NothingFound | ScriptWithoutBug:
    """Add what was tried and what is missing. Raises Declined if the report's code did nothing at all."""
    if finding.state is State.NOT_SHOWN and finding.reason is not Reason.GOOD_RELEASE_FAILS_TOO:
        decline_if_nothing_ran(builder)
    details = no_claim.gather_details(builder, search.attempts)
    notes = (*finding.notes, *no_claim.detail_lines(builder, details))
    if not builder.context.script:
        return replace(finding, notes=notes, no_claim=details)
    return ScriptWithoutBug(
        context=finding.context,
        state=finding.state,
        reason=finding.reason,
        table=finding.table,
        notes=notes,
        draft=titled_draft(builder, builder.programs[0]),
    )
