"""The commands that start from a bug report or a tracker, and those that rule on their answers."""

import sys
from argparse import Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from harness.base.errors import HarnessError, MachineError
from harness.base.model.state import State
from harness.base.model.tracker import Tracker
from harness.cli import messages, output
from harness.cli.display import LogProgress, is_terminal
from harness.results.pages.summary import summary_without_claim

from .options import options_from, options_with_progress

if TYPE_CHECKING:
    from harness.reports.parsing.flags import Flags

_SYMPTOM_FLAGS = (
    "raises",
    "warns",
    "message",
    "output",
    "prints",
    "instead_of",
    "slower",
    "more_memory",
    "differs",
    "than",
    "tolerance",
    "desync",
)
_TRIAGE_JSON_FIELDS = (
    "number",
    "state",
    "introduced_in",
    "fixed_in",
    "changed_in",
    "same_as",
    "title",
    "said",
    "lacks",
)


def _try_flags(arguments: Namespace) -> "Flags":
    from harness.reports.parsing.flags import Flags
    from harness.reports.parsing.supplied_probe import SuppliedProbe

    symptom = {key: getattr(arguments, key) for key in _SYMPTOM_FLAGS if getattr(arguments, key)}
    if arguments.differs == "true":
        symptom["differs"] = True
    probe = SuppliedProbe.read(arguments.probe) if arguments.probe else None
    return Flags(
        packages=arguments.packages,
        pins=arguments.pin,
        freeze=arguments.freeze,
        pick=arguments.pick,
        python=arguments.python,
        launcher=arguments.launcher,
        variant=arguments.variant,
        stand_ins=arguments.stand_in,
        env=arguments.env,
        args=arguments.arg,
        files=arguments.file,
        as_of=arguments.as_of,
        timeout=arguments.timeout,
        symptom=symptom,
        save=arguments.save,
        main=arguments.main,
        commits=arguments.commits,
        model=arguments.model,
        budget=arguments.budget,
        shrink=arguments.shrink,
        probe=probe,
        forward=arguments.forward,
    )


def try_it(arguments: Namespace) -> int:
    from harness.commands.try_it import try_it
    from harness.reports.parsing.declined import Declined
    from harness.reports.reproduction.explain import explanation

    flags = _try_flags(arguments)
    try:
        with options_with_progress(arguments) as options:
            result = try_it(arguments.report, flags, options)
    except Declined as refusal:
        if arguments.format == "summary":
            command = replace(flags, probe=None).command(arguments.report)
            summary = summary_without_claim(
                State.DECLINED, str(refusal), lacks=refusal.missing, next=f"{command} --probe FILE"
            )
            output.write_json(summary)
        raise
    if arguments.format == "summary":
        output.write_json(messages.try_summary(result))
    else:
        # Without a note nothing was saved, and the table would be empty.
        if result.note or arguments.format != "table":
            output.print_record(result.record, arguments)
        output.print_remarks(messages.try_result(result), arguments)
    if arguments.explain:
        lines = explanation(result.record.subject, result.table, result.reason)
        output.print_remarks(["", *lines], arguments)
    return 0


def _triage_json(tracker: Tracker) -> list[dict[str, object]]:
    issues = []
    for row in tracker.rows:
        issue = {name: getattr(row, name) for name in _TRIAGE_JSON_FIELDS}
        issue["url"] = f"{tracker.address}/issues/{row.number}"
        issues.append(issue)
    return issues


def triage(arguments: Namespace) -> int:
    from harness.commands.triage import triage

    with options_with_progress(arguments) as options:
        tracker = triage(
            arguments.address,
            options,
            labels=arguments.label,
            limit=arguments.limit,
            main=arguments.main,
            comment=arguments.comment,
            model=arguments.model,
            budget=arguments.budget,
            deadline=arguments.deadline,
            forward=arguments.forward,
            only_fixes=arguments.only_fixes,
            ask=arguments.ask,
        )
    if arguments.format == "json":
        output.write_json(_triage_json(tracker))
    output.print_remarks(messages.triage(tracker, verbose=arguments.verbose), arguments)
    if any(row.state is State.TROUBLE for row in tracker.rows):
        return MachineError.status
    return 0


def accept(arguments: Namespace) -> int:
    from harness.commands.rule import accept

    with options_with_progress(arguments) as options:
        result = accept(arguments.what, options, close=arguments.close)
    output.print_lines(*messages.ruling(result))
    return 0


def dismiss(arguments: Namespace) -> int:
    from harness.commands.rule import dismiss

    result = dismiss(arguments.what, options_from(arguments, LogProgress()))
    output.print_lines(*messages.ruling(result))
    return 0


def review(arguments: Namespace) -> int:
    from harness.cli.review_screen import ReviewScreen
    from harness.commands.review import apply_rulings, list_pending_changes

    items = list_pending_changes(options_from(arguments, LogProgress()))
    is_interactive = sys.stdin.isatty() and is_terminal(sys.stdout)
    if not items or not is_interactive:
        output.print_lines(*messages.pending_reviews(items))
        return 0
    ReviewScreen(items).run()
    with options_with_progress(arguments) as options:
        results = apply_rulings(items, options)
    errors = []
    for result in results:
        if isinstance(result, HarnessError):
            errors.append(result)
        else:
            output.print_lines(*messages.ruling(result))
    return output.print_errors(errors)
