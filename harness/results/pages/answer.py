"""The answer, which every format puts first: what is wrong, whether it is fixed, and what to do."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from packaging.version import Version

from harness.base.model.python import in_order
from harness.base.model.record import Entry, Record
from harness.base.model.state import State
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import count, listed, one_line, sentence
from harness.judge.claims import Claims, Doubt, Finding, claims, standing_blames
from harness.judge.output_matching import in_a_line

from . import remarks
from .blame import culprit_by_date
from .cell_groups import CellGroupNames, briefly
from .changes import both_sides, change_headline
from .commits import commit_facts
from .findings import by_words, change_in_words, newest_fix, other_spans, overall, relapse, start_in_words
from .grid import Grid, short_grid
from .main_branch import head_facts, on_main
from .runs import failing_statement, source_lines, telling_run

_MOST_ASIDES = 3
DISMISSED = "A maintainer has dismissed the answer."


@dataclass(frozen=True)
class Answer:
    title: str
    headline: str
    notes: tuple[str, ...]
    """What the recipe's author wants every reader to know."""
    table: Grid
    left_out: int
    """Releases that only the whole table has."""
    failure: tuple[str, ...]
    """The symptom as it was seen, and the line of source; or, if it was not, what was in the way."""
    facts: tuple[tuple[str, str], ...]


def exhibit(record: Record) -> Entry | None:
    """Return the cell that is shown in full: the newest that reproduces, with the most ranks."""

    def merit(entry: Entry) -> tuple[object, ...]:
        ranks = entry.evidence.trial.ranks if entry.evidence else 0
        return entry.verdict == Verdict.REPRODUCED, entry.verdict in AFFECTED, entry.planned, entry.order, ranks

    heads = [entry for head in (record.main, record.reported_commit) if head for entry in head.cells]
    released = [entry for entry in remarks.current(record) if entry.evidence]
    unreleased = [entry for entry in heads if entry.verdict in AFFECTED]
    return max(
        released if any(one.verdict in AFFECTED for one in released) else unreleased or released,
        key=merit,
        default=None,
    )


def _remedies(record: Record) -> tuple[list[Entry], list[Entry]]:
    """Return the workarounds and candidates that were tried: the ones that work, and the others."""
    tried = [entry for entry in remarks.tried_remedies(record) if not entry.stale and entry.effect]
    return [one for one in tried if one.effect == "works"], [one for one in tried if one.effect != "works"]


def _remedy_name(entry: Entry) -> str:
    return entry.workaround or entry.candidate or ""


def _cures(record: Record, *, workarounds_only: bool = False) -> list[str]:
    working, failing = _remedies(record)
    partly = {_remedy_name(entry) for entry in failing}
    names = dict.fromkeys(_remedy_name(entry) for entry in working if entry.workaround or not workarounds_only)
    return [f"{name} (in some series)" if name in partly else name for name in names]


def _why_inconclusive(entry: Entry) -> str:
    if entry.outcome and entry.outcome.kind == "value" and not entry.reason:
        return f"prints `{in_a_line(entry.outcome.text) or 'nothing'}`; if that is right, give it as `instead_of`"
    if entry.outcome and entry.outcome.kind == "unchecked":
        return "is clean, but the probe does not check the whole report"
    if entry.predates_bug:
        return remarks.OLDER_THAN_THE_BUG
    return f"is inconclusive ({_briefly(entry.detail or '', 300)})" if entry.reason else "is inconclusive"


def _briefly(detail: str, limit: int) -> str:
    """Return the first line and, of a build's log, the last, which says most."""
    first, *log = detail.splitlines() or [""]
    return one_line(f"{first} {log[-1]}" if log else first, limit)


def _no_cures(record: Record) -> list[str]:
    working, failing = _remedies(record)
    cures = set(map(_remedy_name, working))
    effects = {"no-effect": "has no effect", "changes-failure": "changes the failure"}
    said = {_remedy_name(one): effects.get(one.effect or "") or _why_inconclusive(one) for one in failing}
    return [f"{name} {effect}" for name, effect in said.items() if name not in cures]


def _how_to_settle(record: Record, claimed: Claims) -> str:
    ends = (finding.newest.change.good for finding in claimed.affected if finding.newest.change)
    is_one_result = all(entry.outcome and entry.outcome.kind in ("value", "error") for entry in ends)
    if is_one_result and not record.about.statements:
        return "If that is right, give it as `instead_of`."
    return "If that is the fix, `repro accept` says so."


def _status(record: Record, claimed: Claims, places: CellGroupNames) -> str:
    subject, affected, now = record.subject, claimed.affected, claimed.state
    cells = remarks.current(record)
    if now is State.DISMISSED:
        return DISMISSED
    if claimed.changes:
        return change_headline(record)
    if claimed.searches and not cells:
        found = [f"{one.turn} by {one.commit.hash[:12]}" for one in claimed.searches if one.commit]
        return sentence(listed(dict.fromkeys(found))) or "No single commit could be named."
    if claimed.is_clean:
        clean = (entry.version for entry in cells if entry.verdict == Verdict.NOT_REPRODUCED)
        return f"Not reproduced on {subject} {briefly(record, clean)}."
    if claimed.is_undecided:
        if any(entry.was_run for entry in cells):
            return f"Could not tell whether {subject} has the bug: its runs failed in another way."
        return f"No release of {subject} could be tested." if cells else "No cell has a current verdict."
    if now is State.OPEN:
        still = [finding for finding in affected if finding.is_open]
        newest = max((finding.newest.affected[-1] for finding in still), key=lambda entry: entry.order)
        names = places.series([finding.series for finding in still])
        status = f"Still open in {subject} {newest.version}" + (f", with {names}." if names else ".")
        return f"{status} {sentence(by_words(still, relapse, places, len(still)))}".rstrip()
    if now is State.CHANGED:
        changes = by_words(affected, newest_fix, places, len(affected))
        return f"Not known to be fixed: {subject} {changes}. {_how_to_settle(record, claimed)}"
    if upgrade := claimed.upgrade:
        fixed = f"Fixed in {subject} {claimed.fixed_in}" if claimed.fixed_in else f"Gone in {subject} {upgrade.version}"
        newest_run = max(entry.order for entry in cells if entry.was_run)
        unknown = [one for one in record.releases if Version(one) > newest_run and one not in record.yanked]
        return f"{fixed}: upgrade." + (f" Releases after {newest_run} were not run." if unknown else "")
    fixes = by_words(affected, newest_fix, places, len(affected))
    return f"Reproduced on {subject} {overall(record)[0]}; {fixes}."


def _headline(record: Record, claimed: Claims, places: CellGroupNames) -> str:
    starts = [one for one in claimed.affected if one.newest.start and one.newest.start.doubt is Doubt.DEPENDENCY]
    cures = _cures(record, workarounds_only=True)
    parts = [
        *dict.fromkeys(culprit_by_date(one) for one in standing_blames(record)),
        _status(record, claimed, places),
        on_main(claimed),
        sentence(by_words(starts, lambda one: start_in_words(one.newest), places, len(claimed.affected))),
        f"Workaround: {listed(cures[:3], 'or')}." if cures else "",
    ]
    return " ".join(filter(None, parts))


def _failure(record: Record) -> tuple[str, ...]:
    if claims(record).changes:
        return tuple(both_sides(record))
    shown = exhibit(record)
    if shown and shown.verdict in AFFECTED and (run := telling_run(shown)):
        lines = source_lines(run, record.subject)[:2]
        # Where several statements are judged, the detail names each.
        statement = "" if record.about.statements else failing_statement(record, run)
        return (
            shown.detail or "",
            *(f"  {line}" for line in (*shown.difference, *statement.splitlines()[:15])),
            *(f"  {line.file}:{line.line}   {line.text}" for line in lines),
        )
    obstacles = remarks.obstacles(record)[:2] if claims(record).is_undecided else []
    return tuple(line for obstacle in obstacles for line in str(obstacle).splitlines())


def _since(finding: Finding) -> str:
    span = finding.newest
    return span.introduced_in or start_in_words(span) or f"{span.affected[0].version} or earlier"


def _setting(record: Record) -> str:
    ran = [entry for entry in remarks.current(record) if entry.was_run]
    if not ran:
        return ""
    pythons = listed(in_order(entry.python for entry in ran))
    return ", ".join(
        [*record.about.pins[:4], f"Python {pythons}", "Linux " + listed(sorted({one.arch for one in ran}))]
    )


def _no_answer(record: Record, places: CellGroupNames) -> Iterator[tuple[str, str]]:
    cells = remarks.current(record)
    failed = [entry for entry in cells if entry.verdict == Verdict.OTHER_FAILURE]
    if failed and not claims(record).is_undecided:
        newest = max(failed, key=lambda entry: (entry.reason == "sandbox", entry.order))
        versions = {entry.version for entry in failed}
        others = f"; nor from {count(len(versions) - 1, 'other release')}" if len(versions) > 1 else ""
        why = one_line(newest.detail or "", 1000)
        yield "No answer", f"from {newest.version} ({why}){others}"
    reasons = defaultdict(list)
    for entry in (entry for entry in cells if entry.verdict == Verdict.UNTESTABLE):
        reasons[entry.reason].append(entry)
    not_run = [
        "cuda (no GPU here)" if reason == "no-gpu" else f"{one_line(CellGroupNames(record)(some), 80)} ({reason})"
        for reason, some in reasons.items()
    ]
    yield "Not run", "; ".join(not_run)
    if reasons["build"] and not claims(record).is_undecided:
        yield "Build", _briefly(max(reasons["build"], key=lambda entry: entry.order).detail or "", 400)


def _facts(record: Record, claimed: Claims, places: CellGroupNames) -> Iterator[tuple[str, str]]:
    affected = claimed.affected
    yield "Since", by_words(affected, _since, places, len(affected))
    yield "Also in", by_words(affected, partial(other_spans, record), places, len(affected))
    if claimed.state not in (State.REPRODUCED, State.CHANGED) and not claimed.fixed_in:
        yield "Fix", by_words([one for one in affected if one.newest.fix], newest_fix, places, len(affected))
    if claimed.state is not State.CHANGED and not claimed.fixed_in:
        changes = (one.newest.change for one in affected if one.newest.change and one.newest.fix)
        yield "Changed", "; ".join(dict.fromkeys(change_in_words(one) for one in changes if one))
    yield from commit_facts(claimed, places)
    yield from head_facts(record)
    yield "Probe", f"written by the model {record.written_by}, and not by the reporter" if record.written_by else ""
    if record.ruling and record.ruling.release:
        yield "Ruling", f"a maintainer has accepted the change in {record.ruling.release} as the fix"
    else:
        yield "Unchecked", "; ".join(record.about.unchecked)
    yield "Cured by", "; ".join(_cures(record))
    yield "No cure", "; ".join(_no_cures(record))
    yield "With", _setting(record)
    yield from _no_answer(record, places)
    for remark in (*remarks.asides(record)[:_MOST_ASIDES], *remarks.unfinished(record)):
        yield "Note", str(remark)
    if not affected:
        yield from (("Note", str(remark)) for remark in remarks.limits_of_clean(record))


def answer(record: Record) -> Answer:
    claimed, about = claims(record), record.about
    places = CellGroupNames(record, [entry for entry in record.cells if entry.was_run])
    return Answer(
        about.title or record.recipe,
        _headline(record, claimed, places),
        about.notes,
        *short_grid(record),
        _failure(record),
        tuple((name, said) for name, said in _facts(record, claimed, places) if said),
    )
