"""An answer as about 1 KB of JSON, for a program or a coding agent."""

import shlex

from harness.base.model.record import Record
from harness.base.model.state import State
from harness.base.text import one_line
from harness.judge.claims import claims

from .answer import answer, exhibit
from .contrast import contrasts, what_it_did

_LONGEST = 240
_NOTHING = dict.fromkeys(
    ("subject", "introduced_in", "fixed_in", "changed_in", "first_fix", "statement", "old", "new", "lacks", "next")
)


def _first_fix(record: Record) -> str | None:
    """Return the first fix after the report's day. `fixed_in` may be a later one, of a bug that came back."""
    day = (record.reported and record.reported.day) or ""
    fixes = (span.fixed_in for span in record.spans if span.fixed_in)
    return next((fix for fix in fixes if record.published.get(fix, day) >= day), None)


def _side(release: str, outcome: str) -> dict[str, str]:
    return {"release": release, "outcome": one_line(outcome, _LONGEST)}


def without_claim(state: State, said: str, **known: object) -> dict[str, object]:
    return {"state": state, "said": one_line(said, 2 * _LONGEST), **_NOTHING, **known}


def summary(record: Record) -> dict[str, object]:
    state, shown = claims(record).of_issue, exhibit(record)
    known: dict[str, object] = {
        name: getattr(record, name) for name in ("subject", "introduced_in", "fixed_in", "changed_in")
    }
    if shown and shown.was_run:
        known["old"] = _side(shown.version, what_it_did(shown) if shown.has_sighting else shown.detail or "")
    for one in contrasts(record)[:1]:
        known["statement"] = one_line(one.statement, _LONGEST)
        known |= {"old": _side(one.old_release, one.old), "new": _side(one.new_release, one.new)}
    if state is State.CHANGED:
        known |= {"lacks": "a maintainer's ruling", "next": shlex.join(["repro", "accept", record.recipe])}
    return without_claim(state, answer(record).headline, **known, first_fix=_first_fix(record))
