"""Which watchers work on a Python, and which of them a symptom needs.

A watcher is a hook in the probe's process that notices, for example, an error in a thread. One that does not work on
some Python is "blind" there.
"""

from collections.abc import Collection, Sequence

from harness.base.model.observation import Run
from harness.recipes.symptom import Symptom

# inside/tools/watcher_check.py gives these names to the errors and warnings that it provokes.
_ERROR_WATCHERS = ("threads", "children", "callbacks", "finalizers", "atexit", "tests")
_WARNING_WATCHERS = ("warnings", "hidden warnings")
_ALL_WATCHERS = (*_ERROR_WATCHERS, *_WARNING_WATCHERS, "wants")


def blind_watchers(provoked: Run) -> tuple[str, ...]:
    """Return the watchers that missed what inside/tools/watcher_check.py did in this run."""
    working: set[str] = set()
    for rank in provoked.ranks:
        working.update(error.name for error in rank.strays)
        working.update(resource.name for resource in rank.wants)
        working.update(warning.message for warning in rank.warnings)
        # Python 3.7 has no hook for an error in __del__. It is noticed, though, and the run is then not clean.
        if rank.undescribed:
            working.add("finalizers")
    return tuple(name for name in _ALL_WATCHERS if name not in working)


def needed_among(watchers: Collection[str], symptoms: Sequence[Symptom]) -> list[str]:
    """Return those of the watchers without which one of the symptoms could be missed."""
    needed = {"tests"}
    if any(symptom.raises for symptom in symptoms):
        needed.update(_ERROR_WATCHERS)
    if any(symptom.warns for symptom in symptoms):
        needed.update(_WARNING_WATCHERS)
    return [name for name in watchers if name in needed]
