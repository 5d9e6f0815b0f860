"""`--debug`: the harness's own log on stderr. Libraries' logs stay off, since they may hold credentials."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from harness.base.errors import HarnessError, without_credentials
from harness.base.text import escape_controls


class _EscapingFormatter(logging.Formatter):
    """Escapes control characters in a stranger's text, and removes passwords from URLs."""

    def format(self, record: logging.LogRecord) -> str:
        return escape_controls(without_credentials(super().format(record)))


@contextmanager
def debug_log(*, is_on: bool) -> Iterator[None]:
    """Send the harness's log to stderr until the block ends, if it is turned on."""
    if not is_on:
        yield
        return
    log = logging.getLogger("harness")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_EscapingFormatter("%(asctime)s %(threadName)s %(name)s: %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    try:
        yield
    except HarnessError:
        log.debug("The command ends with an error", exc_info=True)
        raise
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
