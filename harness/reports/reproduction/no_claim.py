"""Explain why nothing is claimed: what was tried, what is missing, the next command, and lines for the reporter."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from harness.base.model.cell import SIMULATED_GPUS
from harness.base.model.record import Entry
from harness.base.text import listed, one_line, sentence
from harness.reports.parsing.declined import other_platform
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.output_matcher import MENTIONS_HANG

from . import suggestions
from .columns import Columns
from .conclusion import Conclusion, Reason
from .drafting import rank_count_notes
from .explain import REASON_TEXTS
from .probe_runner import Program
from .table import Revision, Table, has_output
from .table_builder import TableBuilder

_MOST_ATTEMPTS = 6
_HOW_TO_GET_STACKS = (
    "To get its stacks, put `import faulthandler; faulthandler.dump_traceback_later(60)` at the top of the script, "
    "or run `py-spy dump --pid PID` on each process while it hangs."
)
_REQUESTS_BY_LACK = {
    "a name": "Could you say where the missing name comes from?",
    "a file": "Could you post the file that the code reads, or a small one that shows the bug too?",
    "the network or a program": "Could you say which download, server or program the code needs?",
}
# A path that --file cannot supply, because it is outside the probe's folder: "/data/a.csv", "~/a.csv", "C:\a.csv".
_PATH_ELSEWHERE = re.compile(r"""['" ](/(?!work/)|~|[A-Z]:\\)""")


@dataclass(frozen=True)
class NoClaim:
    """What was tried for a report without a claim, and how to go on."""

    tried: Mapping[str, str]
    """What happened in each attempt, by a description such as "widget 1.0 with Python 3.9"."""
    lacks: str
    """The one thing that is missing for an answer."""
    command: str | None
    """The command that would supply it."""


def headline(builder: TableBuilder, conclusion: Conclusion) -> str:
    """Say in one sentence why nothing is claimed."""
    subject = builder.context.subject
    table = builder.table
    if _hang_did_not_show(builder):
        why = "The hang did not show"
    elif conclusion.reason is Reason.NOTHING_EXPECTED:
        newest = Columns(table).newest()
        return f"Unchanged: {subject} {newest} does what the report shows, and nothing says what would be right."
    elif conclusion.reason is Reason.GOOD_RELEASE_FAILS_TOO:
        why = f"{subject} {table.before}, which the report calls good, does the same"
    elif conclusion.reason is Reason.NEWEST_FAILS_OTHERWISE:
        on_newest = _how_newest_fails(builder, conclusion.failures[0])
        why = f"It shows on {table.start}, but no fix was found, and {on_newest}"
    elif conclusion.reason is Reason.SEEN_ON_THAT_RELEASE and conclusion.change:
        why = f"It shows on {subject} {conclusion.change.old} and not on {conclusion.change.new}"
        why += f", but the thread says that {table.last_seen} has it"
    elif conclusion.reason is Reason.NO_BUG_SHOWN:
        why = _why_no_bug_showed(builder)
    else:
        why = sentence(REASON_TEXTS[conclusion.reason]).removesuffix(".")
    return f"{why}, so nothing is claimed."


def gather_details(builder: TableBuilder, attempts: Mapping[str, TableBuilder]) -> NoClaim:
    """Return what happened in each attempt, what is missing, and the command that would supply it."""
    table = builder.table
    happened = {where: _describe_attempt(attempt) for where, attempt in islice(attempts.items(), _MOST_ATTEMPTS)}
    # The writer of a probe needs to know what it does on the newest release too.
    newest = table.newest_release_run
    if builder.context.flags.probe and newest:
        row = _representative_row(table, newest)
        if row is not None:
            outcome = table.result(row, newest).outcome
            happened[f"{builder.context.subject} {newest}"] = f"{_quote_code(table, row)} gave: {_shortened(outcome)}"
    lacks, command = _what_is_missing(builder)
    return NoClaim(happened, lacks, command)


def detail_lines(builder: TableBuilder, details: NoClaim) -> Iterator[str]:
    """Yield the lines that follow the headline."""
    context = builder.context
    if not context.script:
        yield from builder.programs[0].interpretation.describe()
    for where, what in details.tried.items():
        yield f"  {where}: {what}"
    program = builder.programs[0]
    has_run = _representative_outcome(builder.table) is not None
    devices = _describe_devices(program)
    platform = other_platform(context.parsed)
    if has_run:
        yield from rank_count_notes(program)
    if has_run and devices:
        yield f"The runs used {devices}."
    if platform and (platform != "a GPU" or not devices):
        yield f"The reporter's machine has {platform}, and these runs did not."
    yield f"Missing: {details.lacks}."
    if details.command:
        yield f"Next: {details.command}"
    if has_run and not context.flags.probe:
        where, what = next(iter(details.tried.items()))
        code = "the code" if _has_given_code(builder.table) else "this"
        machine = f"Linux, using {devices}" if devices else "Linux"
        yield "For the reporter:"
        yield f"  We ran {code} on {machine}. With {where}: {what}"
        yield f"  {_request_to_reporter(builder)}"


def results_so_far(attempts: Mapping[str, TableBuilder]) -> Iterator[str]:
    """Yield what the representative statement did on each revision that was run before time was up."""
    for where, builder in islice(attempts.items(), _MOST_ATTEMPTS):
        row = _representative_row(builder.table)
        if row is None:
            continue
        yield f"{where}: {_describe_attempt(builder)}"
        for revision, result in builder.table.results_of(row).items():
            if revision != builder.table.start:
                yield f"  on {revision}: {_shortened(result.outcome)}"


def _describe_devices(program: Program) -> str | None:
    """Say what a program's ranks ran on. Return None for one process on a CPU."""
    if program.settings.variant == "cuda-sim":
        return SIMULATED_GPUS
    if program.settings.variant == "cuda":
        return "real GPUs"
    if any(launcher != "python" for launcher in program.settings.launcher):
        return "CPU and gloo"
    return None


def _request_to_reporter(builder: TableBuilder) -> str:
    if _hang_did_not_show(builder):
        return _HOW_TO_GET_STACKS
    if builder.table.rows_as_reported and not _error_did_not_show(builder):
        return "Could you say which result is the wrong one, and what you expected in its place?"
    if not _has_given_code(builder.table):
        return "Could you post one script that shows it from a fresh start, its whole output, and your `pip freeze`?"
    return _request_about_given_code(builder)


def _has_given_code(table: Table) -> bool:
    """Say whether the user or the report gave code to run, and not only calls that its prose mentions."""
    return any(row.is_typed and row.author != "helper" for row in table.rows)


def _request_about_given_code(builder: TableBuilder) -> str:
    """Ask only for what the code lacked in our run, or else for what is not known of the reporter's run."""
    context = builder.context
    outcome = _representative_outcome(builder.table)
    if outcome and outcome.error and outcome.error.missing_module:
        return f"Could you say where the module `{one_line(outcome.error.missing_module, 60)}` comes from?"
    if outcome and outcome.lacks:
        return _REQUESTS_BY_LACK[outcome.lacks]

    wanted = []
    has_pasted_output = context.matcher.errors or any(row.pasted for row in builder.table.rows)
    if not has_pasted_output:
        wanted.append("the whole output that you get")
    if not context.flags.freeze:
        wanted.append("your `pip freeze`")
    wanted.append("your Python version")
    return f"Could you post {listed(wanted)}, and say whether any other step is needed to see the bug?"


def _why_no_bug_showed(builder: TableBuilder) -> str:
    context = builder.context
    table = builder.table
    outcome = _representative_outcome(table)
    if not outcome:
        return "The code could not be run"
    if outcome.lacks:
        return f"The code lacked {outcome.lacks} (`{_shortened(outcome)}`)"
    if context.flags.probe and outcome.raised_by == "check":
        return "The probe's check fails, but no release was seen to pass it"
    if context.flags.probe and not outcome.fails:
        return f"The probe does not fail on {context.subject} {table.start}"
    if _error_did_not_show(builder):
        why = f"The run on {context.subject} {table.start} did not show {one_line(context.matcher.errors[-1], 200)}"
        if outcome.fails:
            why += f"; the code fails with `{_shortened(outcome)}`"
        return why
    if table.rows_as_reported:
        return "A run did some of what the report shows, but that is not known to be the bug"
    if outcome.fails:
        return f"The code fails with `{_shortened(outcome)}`, which the report does not show"
    releases_run = sum(1 for column in table.columns.values() if column.runs)
    if releases_run == 1:
        return f"The run on {context.subject} {table.start} showed no bug"
    return f"No run showed a bug, and the {releases_run} releases that were compared show no change that counts"


def _how_newest_fails(builder: TableBuilder, row: int) -> str:
    """Say how the newest release fails, where that is not the reported way."""
    newest = Columns(builder.table).newest()
    result = builder.table.columns[newest].results.get(row)
    observed = builder.probe_runner.observe(builder.program_of(row), newest)
    failures = [outcome for outcome in observed.first_outcomes.values() if outcome.fails]
    if result and result.outcome.fails and not result.outcome.lacks:
        text = result.outcome.describe()
    elif failures:
        # An earlier statement kept the row from being tried.
        text = failures[0].describe()
    elif result:
        text = result.outcome.describe()
    else:
        text = observed.entry.detail or ""
    return f"on {builder.context.subject} {newest} it gives `{one_line(text, 200)}`"


def _what_is_missing(builder: TableBuilder) -> tuple[str, str | None]:
    """Return the one thing that is missing for an answer, and the command that would supply it, if there is one."""
    context = builder.context
    outcome = _representative_outcome(builder.table)
    command = context.flags.command(context.parsed.report.address)
    if not outcome:
        if _entry_at_start(builder).reason == "download":
            return "your consent to the download", None
        missing = "a release that can be installed and run"
        if context.flags.packages:
            return missing, None
        return missing, f"{command} --with {context.subject}==VERSION"
    if outcome.error and outcome.error.missing_module:
        return f"the module `{one_line(outcome.error.missing_module, 60)}`", f"{command} --pin PACKAGE"
    if outcome.lacks == "a file":
        if _PATH_ELSEWHERE.search(outcome.text):
            return "a file that the code reads", None
        return "a file that the code reads", f"{command} --file PATH"
    if outcome.lacks:
        return f"{outcome.lacks}: {one_line(outcome.describe(), 120)}", None
    if context.flags.probe and outcome.raised_by == "check":
        naming_command = suggestions.command_trusting_the_check(builder, outcome)
        return "evidence that the check is right; if you are sure of it, name its failure as the bug", naming_command
    if context.flags.probe:
        return "a probe that does what the report pastes, or whose `assert` fails for the bug alone", None
    return _what_the_report_leaves_out(builder, outcome, command)


def _what_the_report_leaves_out(
    builder: TableBuilder, outcome: StatementOutcome, command: str
) -> tuple[str, str | None]:
    """As `_what_is_missing`, where the report's code had all that it needs to run."""
    context = builder.context
    table = builder.table
    may_be_about_a_value = not context.matcher.errors and not table.topic.is_about_time
    shows_a_value = may_be_about_a_value and not outcome.error and outcome.text.strip() not in ("", "None")
    shows_an_error = outcome.error and outcome.raised_by != "probe"
    if not table.fails_as_reported and (shows_a_value or shows_an_error):
        naming_command = suggestions.command_calling_outcome_the_bug(builder, outcome)
        if naming_command:
            what = outcome.error.name if outcome.error else "output"
            return f"whether that {what} is the bug; it may be", naming_command
    if not _error_did_not_show(builder) and (table.rows_as_reported or shows_a_value):
        return "which result is the wrong one, and what it should be", None
    missing = "the reporter's exact versions, or a step that the code leaves out"
    if context.flags.freeze:
        return missing, None
    return missing, f"{command} --freeze FILE"


def _hang_did_not_show(builder: TableBuilder) -> bool:
    reports_a_hang = builder.table.topic.is_about_time and bool(MENTIONS_HANG.search(builder.context.parsed.main_text))
    outcome = _representative_outcome(builder.table)
    could_have_shown = outcome is not None and not outcome.lacks
    return reports_a_hang and could_have_shown and not builder.table.fails_as_reported


def _error_did_not_show(builder: TableBuilder) -> bool:
    return bool(builder.context.matcher.errors) and not builder.table.fails_as_reported


def _representative_row(table: Table, revision: Revision | None = None) -> int | None:
    """Return the row that says most about what happened on a revision. By default, that is the start."""
    results = table.columns[revision or table.start].results

    def significance(number: int) -> tuple[int, ...]:
        row = table.rows[number]
        result = results[number]
        outcome = result.outcome
        # Among equals, it is the first row that fails, or the last one that works.
        tie_breaker = -number if outcome.fails else number
        is_counted = row.author != "helper"
        return is_counted, bool(result.pasted), row.is_typed, outcome.fails, has_output(outcome), tie_breaker

    return max(results, key=significance, default=None)


def _representative_outcome(table: Table) -> StatementOutcome | None:
    """Return what the representative row did at the start. None if nothing ran."""
    row = _representative_row(table)
    if row is None:
        return None
    return table.result(row).outcome


def _entry_at_start(builder: TableBuilder) -> Entry:
    return builder.probe_runner.observe(builder.programs[0], builder.table.start).entry


def _describe_attempt(builder: TableBuilder) -> str:
    table = builder.table
    row = _representative_row(table)
    if row is None:
        return f"could not be run ({one_line(_entry_at_start(builder).detail or 'nothing ran', 400)})"
    code = "The script" if builder.context.script else _quote_code(table, row)
    return f"{code} gave: {_shortened(table.result(row).outcome)}"


def _quote_code(table: Table, row: int) -> str:
    return f"`{one_line(table.rows[row].code, 100)}`"


def _shortened(outcome: StatementOutcome) -> str:
    return one_line(outcome.describe(), 200)
