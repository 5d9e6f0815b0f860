"""One function for each command: it calls the library, prints, and returns the exit status.

Each function imports its part of the library itself, so that a command does not pay for the others' imports.
"""

from argparse import Namespace
from collections.abc import Callable

from . import recipes, reports, tools, upgrades

ACTIONS: dict[str, Callable[[Namespace], int]] = {
    "try": reports.try_it,
    "triage": reports.triage,
    "review": reports.review,
    "accept": reports.accept,
    "dismiss": reports.dismiss,
    "culprit": upgrades.culprit,
    "matrix": recipes.matrix,
    "recheck": recipes.recheck,
    "bisect": recipes.bisect,
    "shrink": recipes.shrink,
    "check": recipes.check,
    "publish": recipes.publish,
    "export": recipes.export,
    "shell": recipes.shell,
    "doctor": tools.doctor,
    "prune": tools.prune,
    "skill": tools.skill,
    "schema": tools.schema,
    "completion": tools.completion,
}
