"""Which entries of earlier releases today's rules might judge differently. Those become stale; the others stay."""

import re

from ..model.observation import Run
from ..model.record import RULES, Entry
from ..model.trial import Trial
from ..recipe.load import Recipe
from . import withheld

_STRAY = re.compile(r"Traceback \(most recent call last\)|Exception ignored|Exception in (thread|callback)")
_NO_TEST_RAN = re.compile(
    r"Ran 0 tests|OK \(skipped=|no tests ran|=+ \d+ (skipped|deselected) in|^\d+ skipped in", re.M
)


def _run_is_outdated(run: Run, trial: Trial, recipe: Recipe) -> bool:
    wanted, is_script = recipe.spec.symptom, trial.probe.kind == "script"
    printed = "\n".join(rank.stdout + "\n" + rank.stderr for rank in run.ranks)
    if run.result != "clean":
        # Only lines that are indented can have been quoted source.
        needles = [symptom.output for symptom in wanted if symptom.output and run.result == "symptom"]
        lines = [line for line in printed.splitlines() if any(needle in line for needle in needles)]
        quoted = bool(lines) and all(line.startswith(" ") for line in lines)
        pytest_differs = trial.probe.kind == "test" and run.result == "failed"
        return quoted or pytest_differs or withheld.lack(run, recipe.spec.without) is not None
    notes = " ".join(rank.note or "" for rank in run.ranks)
    return (
        any(symptom.raises and _STRAY.search(printed) for symptom in wanted)
        or any(symptom.signal and symptom.signal in notes for symptom in wanted)
        or (is_script and (trial.probe.file in recipe.test_files or bool(_NO_TEST_RAN.search(printed))))
    )


def is_outdated(entry: Entry, recipe: Recipe) -> bool:
    if not entry.evidence or entry.evidence.rules >= RULES:
        return False
    trial = entry.evidence.trial
    # Watching for a warning used to put a filter of its own in front of the user's.
    if any(symptom.warns for symptom in recipe.spec.symptom) and trial.env.get("PYTHONWARNINGS"):
        return True
    return any(_run_is_outdated(run, trial, recipe) for run in entry.evidence.runs)
