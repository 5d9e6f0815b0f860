"""What a recipe asks to be run. Pure: the index's releases are handed in."""

from .cells import belongs, matrix, newest
from .identity import fingerprint
from .trials import controls, launches, request, sandbox, trial

__all__ = ["belongs", "controls", "fingerprint", "launches", "matrix", "newest", "request", "sandbox", "trial"]
