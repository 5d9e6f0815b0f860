"""An answer as about 1 KB of JSON, for a program or a coding agent."""

from harness.base.model.record import Record
from harness.base.model.state import State
from harness.base.text import one_line
from harness.judge.claims import claims

from .advice import accept_command
from .answer import build_answer, example_cell
from .contrast import contrasts, probe_outcome

_MAX_QUOTE_LENGTH = 240
_MAX_HEADLINE_LENGTH = 480
# Every summary has these keys, in this order, after "state" and "said".
_KEYS = ("subject", "introduced_in", "fixed_in", "changed_in", "first_fix", "statement", "old", "new", "lacks", "next")


def summary_without_claim(state: State, headline: str, **known: object) -> dict[str, object]:
    """Return a summary with the given keys set, and null for all others."""
    return {"state": state, "said": one_line(headline, _MAX_HEADLINE_LENGTH), **dict.fromkeys(_KEYS), **known}


def summary(record: Record) -> dict[str, object]:
    """Return the summary of a record."""
    known: dict[str, object] = {
        "subject": record.subject,
        "introduced_in": record.introduced_in,
        "fixed_in": record.fixed_in,
        "changed_in": record.changed_in,
        "first_fix": _first_fix(record),
    }
    all_contrasts = contrasts(record)
    example = example_cell(record)
    if all_contrasts:
        contrast = all_contrasts[0]
        known["statement"] = one_line(contrast.statement, _MAX_QUOTE_LENGTH)
        known["old"] = _side(contrast.old_release, outcome=contrast.old)
        known["new"] = _side(contrast.new_release, outcome=contrast.new)
    elif example and example.was_run:
        outcome = probe_outcome(example) if example.has_sighting else example.detail
        known["old"] = _side(example.version, outcome=outcome or "")

    state = claims(record).issue_state
    if state is State.CHANGED:
        known["lacks"] = "a maintainer's ruling"
        known["next"] = accept_command(record)
    return summary_without_claim(state, build_answer(record).headline, **known)


def _first_fix(record: Record) -> str | None:
    """Return the first fix that did not come out before the report. If the bug came back, `fixed_in` is a later one."""
    report_day = ""
    if record.reported and record.reported.day:
        report_day = record.reported.day
    for span in record.spans:
        if not span.fixed_in:
            continue
        release_day = record.published.get(span.fixed_in)
        if release_day is None or release_day >= report_day:
            return span.fixed_in
    return None


def _side(release: str, *, outcome: str) -> dict[str, str]:
    return {"release": release, "outcome": one_line(outcome, _MAX_QUOTE_LENGTH)}
