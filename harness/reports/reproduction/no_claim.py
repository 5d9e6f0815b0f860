"""No claim is an answer too: why, what was tried, what is missing, the next command, and lines for the reporter."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.base.text import one_line, sentence
from harness.reports.parsing.declined import other_platform
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.output_matcher import HANG

from . import suggestions
from .columns import Columns
from .conclusion import Conclusion, Reason
from .explain import RULES
from .table import Revision, Table
from .table_builder import TableBuilder

_MOST_ATTEMPTS = 6
_STACKS = (
    "  To get its stacks, put `import faulthandler; faulthandler.dump_traceback_later(60)` at the top of the script, "
    "or run `py-spy dump --pid PID` on each process while it hangs."
)


@dataclass(frozen=True)
class NoClaim:
    """Why nothing is claimed."""

    tried: Mapping[str, str]
    """What happened on each revision and setting."""
    lacks: str
    command: str | None
    """What would supply that."""


def _telling_row(table: Table, revision: Revision | None = None) -> int | None:
    results = table.columns[revision or table.start].results

    def merit(row: int) -> tuple[int, ...]:
        said, did = table.rows[row], results[row].did
        shows = bool(results[row].pasted), said.is_typed, did.fails, did.text not in ("", "None")
        return said.author != "helper", *shows, -row if did.fails else row

    return max(results, key=merit, default=None)


def _telling(builder: TableBuilder) -> tuple[str, StatementOutcome] | None:
    """Return the statement at the start that says most, and what it did."""
    if (row := _telling_row(builder.table)) is None:
        return None
    name = "The script" if builder.context.script else f"`{one_line(builder.table.rows[row].code, 100)}`"
    return name, builder.table.result(row).did


def _in_words(builder: TableBuilder) -> str:
    if telling := _telling(builder):
        return f"{telling[0]} gave: {one_line(telling[1].in_words(), 200)}"
    entry = builder.probe_runner.watch(builder.programs[0], builder.table.start).entry
    return f"could not be run ({one_line(entry.detail or 'nothing ran', 400)})"


def _is_of_a_hang(builder: TableBuilder) -> bool:
    return (
        builder.table.topic.is_time
        and bool(HANG.search(builder.context.parsed.own_text))
        and not builder.table.has_failed
    )


def _misses_the_error(builder: TableBuilder) -> bool:
    return bool(builder.context.matcher.errors) and not builder.table.has_failed


def _on_the_newest(builder: TableBuilder, row: int) -> str:
    """Say how the newest release fails, where that is not the reported way."""
    newest = Columns(builder.table).newest()
    result = builder.table.columns[newest].results.get(row)
    watched = builder.probe_runner.watch(builder.step_of(row)[0], newest)
    # An error of its own says most. Otherwise, an earlier statement kept it from being tried.
    dids = [*([result.did] if result and not result.did.lacks else []), *(watched.dids or [{}])[0].values()]
    failure = next((did.in_words() for did in dids if did.fails), result.did.in_words() if result else None)
    return f"on {builder.context.subject} {newest} it gives `{one_line(failure or watched.entry.detail or '', 200)}`"


def _why_no_bug(builder: TableBuilder) -> str:
    context = builder.context
    table = builder.table
    _, did = _telling(builder) or ("", None)
    if not did:
        return "The code could not be run"
    if did.lacks:
        return f"The code lacked {did.lacks} (`{one_line(did.in_words(), 200)}`)"
    if context.flags.probe and did.raised_by == "check":
        return "The probe's check fails, but no release was seen to pass it"
    if context.flags.probe and not did.fails:
        return f"The probe does not fail on {context.subject} {table.start}"
    if _misses_the_error(builder):
        instead = f"; the code fails with `{one_line(did.in_words(), 200)}`" if did.fails else ""
        return f"No run showed {one_line(context.matcher.errors[-1], 200)}{instead}"
    if table.shown:
        return "A run did some of what the report shows, but that is not known to be its point"
    ran = sum(bool(column.runs) for column in table.columns.values())
    if did.fails:
        return f"The code fails with `{one_line(did.in_words(), 200)}`, which the report does not show"
    if ran == 1:
        return f"The run on {context.subject} {table.start} showed no bug"
    return f"No run showed a bug, and the {ran} releases that were compared show no change that counts"


def headline(builder: TableBuilder, conclusion: Conclusion) -> str:
    """Say in a sentence why nothing is claimed."""
    subject = builder.context.subject
    table = builder.table
    if _is_of_a_hang(builder):
        why = "The hang did not show"
    elif conclusion.reason is Reason.NOTHING_EXPECTED:
        newest = Columns(table).newest()
        return f"Unchanged: {subject} {newest} does what the report shows, and nothing says what would be right."
    elif conclusion.reason is Reason.GOOD_RELEASE_FAILS_TOO:
        why = f"{subject} {table.before}, which the report calls good, does the same"
    elif conclusion.reason is Reason.NEWEST_FAILS_OTHERWISE:
        why = f"It shows on {table.start}, but no fix was found, and {_on_the_newest(builder, conclusion.failures[0])}"
    elif conclusion.reason is Reason.SEEN_ON_THAT_RELEASE and conclusion.change:
        why = f"It shows on {subject} {conclusion.change.old} and not on {conclusion.change.new}"
        why += f", but the thread says that {table.last_seen} has it"
    elif conclusion.reason is Reason.NO_BUG_SHOWN:
        why = _why_no_bug(builder)
    else:
        why = sentence(RULES[conclusion.reason]).removesuffix(".")
    return f"{why}, so nothing is claimed."


def _way_on(builder: TableBuilder, did: StatementOutcome | None) -> tuple[str, str | None]:
    """Return the one thing that is missing, and the command that would supply it."""
    context, table = builder.context, builder.table
    command = context.flags.command(context.parsed.report.address)
    if not did:
        other = None if context.flags.packages else f"{command} --with {context.subject}==VERSION"
        return "a release that can be installed and run", other
    if did.error and did.error.missing_module:
        return f"the module `{one_line(did.error.missing_module, 60)}`", f"{command} --pin PACKAGE"
    if did.lacks == "a file":
        is_beside = not re.search(r"""['" ](/(?!work/)|~|[A-Z]:\\)""", did.text)
        return "a file that the code reads", f"{command} --file PATH" if is_beside else None
    if did.lacks:
        return f"{did.lacks}: {one_line(did.in_words(), 120)}", None
    if context.flags.probe and did.raised_by == "check":
        naming = suggestions.trusting_the_check(builder, did)
        return "a sign that the check is right; if you are sure of it, name it as the bug", naming
    if context.flags.probe:
        return "a probe that does what the report pastes, or whose `assert` fails for the bug alone", None
    has_output = did.text.strip() not in ("", "None") and not (context.matcher.errors or table.topic.is_time)
    may_be_it = not table.has_failed and (did.raised_by != "probe" if did.error else has_output)
    if may_be_it and (naming := suggestions.naming_the_bug(builder, did)):
        return f"whether that {did.error.name if did.error else 'output'} is the bug; it may be", naming
    if not _misses_the_error(builder) and (table.shown or (has_output and not did.error)):
        return "which result is the wrong one, and what it should be", None
    theirs = None if context.flags.freeze else f"{command} --freeze FILE"
    return "the reporter's exact versions, or a step that the code leaves out", theirs


def miss_of(builder: TableBuilder, tried: Mapping[str, TableBuilder]) -> NoClaim:
    telling, table = _telling(builder), builder.table
    happened = {where: _in_words(one) for where, one in list(tried.items())[:_MOST_ATTEMPTS]}
    # The writer of a probe needs to know what it does on the newest release too.
    newest = max((one for one in table.later if one in table.columns and table.columns[one].runs), default=None)
    if builder.context.flags.probe and newest and (row := _telling_row(table, newest)) is not None:
        did = table.result(row, newest).did
        said = f"`{one_line(table.rows[row].code, 100)}` gave: {one_line(did.in_words(), 200)}"
        happened[f"{builder.context.subject} {newest}"] = said
    return NoClaim(happened, *_way_on(builder, telling[1] if telling else None))


def details(builder: TableBuilder, miss: NoClaim) -> Iterator[str]:
    yield from () if builder.context.script else builder.programs[0].interpretation.in_words()
    yield from (f"  {where}: {what}" for where, what in miss.tried.items())
    if platform := other_platform(builder.context.parsed):
        yield f"The reporter's machine has {platform}, and these runs did not."
    yield f"Missing: {miss.lacks}."
    yield from [f"Next: {miss.command}"] if miss.command else []
    if builder.context.flags.probe:
        return
    yield "For the reporter:"
    yield "  We ran this on Linux. With {}: {}".format(*next(iter(miss.tried.items())))
    if _is_of_a_hang(builder):
        yield _STACKS
    elif builder.table.shown and not _misses_the_error(builder):
        yield "  Could you say which result is the wrong one, and what you expected in its place?"
    else:
        yield "  Could you post one script that shows it from a fresh start, its whole output, and your `pip freeze`?"


def so_far(tried: Mapping[str, TableBuilder]) -> Iterator[str]:
    """Yield what the statement that says most did on each revision that was run, before time was up."""
    for where, builder in list(tried.items())[:_MOST_ATTEMPTS]:
        if (row := _telling_row(builder.table)) is not None:
            yield f"{where}: {_in_words(builder)}"
            others = {
                revision: one.results[row] for revision, one in builder.table.columns.items() if row in one.results
            }
            del others[builder.table.start]
            yield from (f"  on {revision}: {one_line(one.did.in_words(), 200)}" for revision, one in others.items())
