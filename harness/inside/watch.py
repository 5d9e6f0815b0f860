"""Hooks for every Python process of a rank, installed by a .pth file: stacks on demand, and warnings."""

from __future__ import annotations

import faulthandler
import os

from .events import RANK_VARIABLE, Writer, read_request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A real-time signal, so that SIGUSR1 and SIGUSR2 stay the probe's own.
STACK_SIGNAL = 57
WARNINGS_VARIABLE = "REPRO_WATCH_WARNINGS"

reported_warnings: set[tuple[str, ...]] = set()
_stack_file: list[int] = []


def install() -> None:
    folder = os.environ[RANK_VARIABLE]
    if _stack_file or not os.path.isdir(folder):
        return
    _register(folder)
    # A forked child would otherwise write its stack into its parent's file.
    os.register_at_fork(after_in_child=lambda: _register(folder))
    if WARNINGS_VARIABLE in os.environ:
        _report_warnings(folder)


def _register(folder: str) -> None:
    try:
        descriptor = os.open(f"{folder}/stacks/{os.getpid()}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError:
        return
    faulthandler.enable(descriptor, all_threads=True)
    faulthandler.register(STACK_SIGNAL, descriptor, all_threads=True)
    _stack_file[:] = [descriptor]


def _report_warnings(folder: str) -> None:
    import warnings

    from .clues import describe

    clues, writer = read_request()["clues"], Writer(folder)
    # Unlike showwarning, this hook survives catch_warnings and logging.captureWarnings.
    show = warnings._showwarnmsg  # type: ignore[attr-defined]

    def report(issued: Any) -> None:
        warning = issued.message if isinstance(issued.message, Warning) else issued.category(issued.message)
        seen = describe(warning, clues)
        key = (seen["type"], *seen["found"])
        if key not in reported_warnings:
            reported_warnings.add(key)
            writer.send("warning", seen)
        show(issued)

    warnings._showwarnmsg = report  # type: ignore[attr-defined]
    warnings.simplefilter("always")
