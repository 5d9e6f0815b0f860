"""What a recipe asks to be run. Pure: the index's releases are handed in."""

from .cells import baseline, belongs, matrix, newest, preparing
from .identity import fingerprint
from .trials import controls, launches, preparation, request, sandbox, sandbox_within, trial
from .whole import Plan, named_packages, release_named

__all__ = [
    "Plan",
    "baseline",
    "belongs",
    "controls",
    "fingerprint",
    "launches",
    "matrix",
    "named_packages",
    "newest",
    "preparation",
    "preparing",
    "release_named",
    "request",
    "sandbox",
    "sandbox_within",
    "trial",
]
