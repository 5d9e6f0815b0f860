"""The command line: the only part that prints and exits.

Start at `main` below. `parser.py` has the flags, and `actions.py` a function for each command.
"""

import gc
import os
import signal
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

from harness.base.errors import INTERRUPTED, HarnessError, as_machine_error
from harness.base.text import plain

from .log import debug_log
from .parser import parse


def _interrupt(number: int, frame: object) -> NoReturn:
    # A second signal ends the process at once; the next invocation then clears up.
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, lambda *_: os._exit(INTERRUPTED))
    raise KeyboardInterrupt


def run(words: list[str]) -> int:
    arguments = parse(words)
    try:
        with debug_log(is_on=arguments.debug), as_machine_error():
            from . import actions

            status: int = getattr(actions, arguments.action)(arguments)
            return status
    except HarnessError as error:
        print(f"repro: {plain(str(error))}", file=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        advice = "; --resume runs the rest" if arguments.action == "matrix" else ""
        print(f"repro: interrupted. Finished cells are kept{advice}.", file=sys.stderr)
        return INTERRUPTED
    except Exception:
        # Python would exit with 1, which is an answer here.
        print(
            f"{plain(traceback.format_exc())}repro: this is a fault of the harness; please report it.", file=sys.stderr
        )
        return HarnessError.status


def main() -> NoReturn:
    # Importing and reading an index's pages make many objects that stay, which the collector would keep visiting.
    gc.set_threshold(50_000)
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, _interrupt)
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
    # Everything of ours has been cleared up. A thread that waits on a stalled connection must not hold the exit back.
    os._exit(status)
