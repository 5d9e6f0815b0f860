"""What a recipe's `frame` puts around its script. Each frame has a module, and a line in the table."""

from collections.abc import Callable

from . import django

# A frame takes a script, and returns it with what it needs around it, and any more files.
FRAMES: dict[str, Callable[[str], tuple[str, dict[str, str]]]] = {"django": django.around}
