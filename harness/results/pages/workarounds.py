"""Which workarounds and candidates were tried, and which of them work."""

from harness.base.model.record import Entry, Record
from harness.judge.output_matching import output_in_one_line

from .runs import shorten_detail

OLDER_THAN_THE_BUG = "does not show the bug, but is older than it"


def newest_attempts(record: Record) -> list[Entry]:
    """Return each workaround's or candidate's cell on the newest release that it was tried on, in each series.

    Workarounds come first, in the recipe's order.
    """
    attempts = [entry for entry in record.cells if entry.is_remedy]
    newest = {}
    for entry in sorted(attempts, key=lambda entry: entry.order):
        newest[entry.workaround, entry.candidate, entry.series] = entry
    positions = {name: position for position, name in enumerate(record.about.workarounds)}
    return sorted(newest.values(), key=lambda entry: positions.get(entry.workaround or "", len(positions)))


def is_conclusive(attempt: Entry) -> bool:
    """Say whether it is known, from current runs, what a workaround or candidate does to the bug."""
    return not attempt.stale and attempt.effect not in (None, "inconclusive")


def _name(entry: Entry) -> str:
    return entry.workaround or entry.candidate or ""


def _working_and_failing(record: Record) -> tuple[list[Entry], list[Entry]]:
    judged = [entry for entry in newest_attempts(record) if entry.effect and not entry.stale]
    working = [entry for entry in judged if entry.effect == "works"]
    failing = [entry for entry in judged if entry.effect != "works"]
    return working, failing


def working_names(record: Record, *, with_candidates: bool) -> list[str]:
    """Name the workarounds that work, with a warning on each that does not work in every series."""
    working, failing = _working_and_failing(record)
    if not with_candidates:
        working = [entry for entry in working if entry.workaround]
    failing_somewhere = {_name(entry) for entry in failing}
    names = []
    for name in dict.fromkeys(_name(entry) for entry in working):
        if name in failing_somewhere:
            names.append(f"{name} (in some series)")
        else:
            names.append(name)
    return names


def describe_unsuccessful(record: Record) -> list[str]:
    """Say what happened with each workaround and candidate that works in no series."""
    working, failing = _working_and_failing(record)
    working_somewhere = {_name(entry) for entry in working}
    effects = {_name(entry): _describe_effect(entry) for entry in failing}
    return [f"{name} {effect}" for name, effect in effects.items() if name not in working_somewhere]


def _describe_effect(entry: Entry) -> str:
    """Say why an attempt does not count as working."""
    if entry.effect == "no-effect":
        return "has no effect"
    if entry.effect == "changes-failure":
        return "changes the failure"
    outcome = entry.outcome
    if outcome and outcome.kind == "value" and not entry.reason:
        printed = output_in_one_line(outcome.text) or "nothing"
        return f"prints `{printed}`; if that is right, add it to the recipe as `instead_of`"
    if outcome and outcome.kind == "unchecked":
        return "is clean, but the probe does not check the whole report"
    if entry.predates_bug:
        return OLDER_THAN_THE_BUG
    if entry.reason:
        return f"is inconclusive ({shorten_detail(entry, limit=300)})"
    return "is inconclusive"
