"""The command line: the only part that prints and exits.

Start at `main` below. `parser.py` has the flags, and `actions/` has a function for each command.
"""

import gc
import os
import signal
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

from harness.base.errors import INTERRUPTED, HarnessError, as_machine_error
from harness.base.platform import check_platform
from harness.base.text import escape_controls

from .log import debug_log
from .parser import parse

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def _interrupt(number: int, frame: object) -> NoReturn:
    # A second signal ends the process at once. The next invocation then cleans up.
    for stop_signal in _STOP_SIGNALS:
        signal.signal(stop_signal, lambda *_: os._exit(INTERRUPTED))
    raise KeyboardInterrupt


def run(words: list[str]) -> int:
    """Run `repro` with these arguments, and return its exit status. Any error becomes a message on stderr."""
    arguments = parse(words)
    try:
        check_platform()
        with debug_log(is_on=arguments.debug), as_machine_error():
            from .actions import ACTIONS

            return ACTIONS[arguments.action](arguments)
    except HarnessError as error:
        print(f"repro: {escape_controls(str(error))}", file=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        advice = "; --resume runs the rest" if arguments.action == "matrix" else ""
        print(f"repro: interrupted. Finished cells are kept{advice}.", file=sys.stderr)
        return INTERRUPTED
    except Exception:
        # Python would exit with 1, which means "a verdict changed" here.
        print(escape_controls(traceback.format_exc()), end="", file=sys.stderr)
        print("repro: this is a bug in repro-harness; please report it.", file=sys.stderr)
        return HarnessError.status


def main() -> NoReturn:
    # Imports and the index's pages make many long-lived objects, which the collector would keep visiting.
    gc.set_threshold(50_000)
    for stop_signal in _STOP_SIGNALS:
        signal.signal(stop_signal, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
    # Our own clean-up is done. A thread that waits on a stalled connection must not delay the exit.
    os._exit(status)
