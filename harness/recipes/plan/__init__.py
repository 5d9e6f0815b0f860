"""The cells and runs that a recipe asks for. Nothing is fetched here: the caller passes in the releases."""

from .cells import baseline, belongs, matrix, newest, preparing
from .fingerprints import fingerprint
from .recipe_plan import Plan, named_packages, release_named
from .trials import controls, launches, preparation, request, sandbox, sandbox_within, trial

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
