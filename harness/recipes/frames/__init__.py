"""Frames: the set-up code that a recipe's `frame` key adds to its script.

To add a frame, write a module, and name it in `FRAMES` and in the type of `Spec.frame`.
"""

from collections.abc import Callable

from . import django

# Each function takes a script. It returns the script with the set-up added, and the files that this needs, by name.
FRAMES: dict[str, Callable[[str], tuple[str, dict[str, str]]]] = {"django": django.add_frame}
