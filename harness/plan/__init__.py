"""What a recipe asks to be run. Pure: the index's releases are handed in."""

from .cells import baseline, belongs, matrix, newest, preparing
from .identity import fingerprint
from .trials import controls, launches, preparation, request, sandbox, trial

__all__ = [
    "baseline",
    "belongs",
    "controls",
    "fingerprint",
    "launches",
    "matrix",
    "newest",
    "preparation",
    "preparing",
    "request",
    "sandbox",
    "trial",
]
