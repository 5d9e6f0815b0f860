"""Turn the flags that commands share into the library's `Options`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

from harness.base.progress import Progress
from harness.cli.display import showing_progress
from harness.pipeline.session import Options


def options_from(arguments: Namespace, progress: Progress) -> Options:
    """Return the options that the flags give. A flag that is absent keeps the library's default."""
    values = {}
    for field in fields(Options):
        value = getattr(arguments, field.name, None)
        if value is not None:
            values[field.name] = value
    return Options(**values, progress=progress)


@contextmanager
def options_with_progress(arguments: Namespace) -> Iterator[Options]:
    """Yield the options, and show progress on stderr until the block ends."""
    with showing_progress() as progress:
        yield options_from(arguments, progress)
