"""Which watchers work on a Python, and which of them a symptom needs."""

from collections.abc import Collection, Sequence

from harness.base.model.observation import Run
from harness.recipes.symptom import Symptom

# inside/tools/watcher_check.py names its errors and warnings so.
_OF_ERRORS = ("threads", "children", "callbacks", "finalizers", "atexit", "tests")
_OF_WARNINGS = ("warnings", "hidden warnings")


def blind_watchers(provoked: Run) -> tuple[str, ...]:
    """Return the watchers that missed what inside/tools/watcher_check.py did in this run."""
    seen = set()
    for rank in provoked.ranks:
        seen |= {stray.name for stray in rank.strays} | {want.name for want in rank.wants}
        seen |= {warning.message for warning in rank.warnings}
        # Python 3.7 has no hook for an error in __del__. It is noticed, though, and the run is then not clean.
        seen |= {"finalizers"} if rank.undescribed else set()
    return tuple(name for name in (*_OF_ERRORS, *_OF_WARNINGS, "wants") if name not in seen)


def needed_among(blind: Collection[str], wanted: Sequence[Symptom]) -> list[str]:
    needed = {"tests"}
    needed.update(_OF_ERRORS if any(symptom.raises for symptom in wanted) else ())
    needed.update(_OF_WARNINGS if any(symptom.warns for symptom in wanted) else ())
    return [name for name in blind if name in needed]
