"""A rank's own process: run the script, function or test, and report how it ended."""

from __future__ import annotations

import os
import sys

from ..events import read_request
from ..watchers import clues, watch
from .report import Report
from .script_tests import ScriptTests

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType
    from typing import Any


def _compiled(module: ModuleType, path: str) -> CodeType:
    """Return the file's code, with the module made ready for it."""
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader(module.__name__, path)
    vars(module).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=sys.modules["builtins"])
    with open(path, "rb") as file:
        source = file.read()
    return compile(source, path, "exec", dont_inherit=True)


def _run_script(report: Report, path: str) -> None:
    import atexit

    tests = ScriptTests(report.strays)
    tests.install()
    report.start()
    try:
        code = _compiled(sys.modules["__main__"], path)
        report.measure_anew()
        if report.request["session"]:
            from .session import run_session

            run_session(report, path, vars(sys.modules["__main__"]))
        else:
            exec(code, vars(sys.modules["__main__"]))
    except SystemExit as stop:
        if stop.code not in (None, 0):
            raise
    if not sys.modules["_thread"]._count():
        report.stop_measuring()
    if report.request["main_is_unused"]:
        report.send("skipped", "the script defines `main`, and nothing calls it")
    elif tests.none_ran(only_defines_tests=report.request["only_defines_tests"]):
        report.send("skipped", "none of the script's tests ran: each was skipped, deselected or never called")
    report.note_devices()
    # Registered last, so it runs first: after the script's threads have ended, before anything is torn down.
    atexit.register(report.finish)


def _run_shell(report: Report, path: str) -> None:
    with open(path, "rb") as file:
        text = file.read()
    with open(path, "wb") as file:
        # As an editor on Windows saves it, bash would misread it.
        file.write(text.replace(b"\xef\xbb\xbf", b"", 1).replace(b"\r\n", b"\n"))
    _run_command(report, ["bash", "-e", "-o", "pipefail", *sys.argv])


def _run_command(report: Report, words: list[str]) -> None:
    # Python ignores this signal, and what it starts would inherit that.
    sys.modules["_signal"].signal(sys.modules["_signal"].SIGPIPE, sys.modules["_signal"].SIG_DFL)
    folders = [""] if "/" in words[0] else os.get_exec_path()
    if not any(os.path.isfile(os.path.join(folder, words[0])) for folder in folders):
        raise FileNotFoundError(f"sh: {words[0]}: not found")
    report.start()
    os.execvp(words[0], words)


def _finish(value: Any) -> Any:
    """Run what a probe's function returned to its end.

    Calling a coroutine or generator function runs none of its body, which would pass for a clean run.
    """
    kind = type(value).__name__
    if kind == "generator":
        return list(value)
    if kind not in ("coroutine", "async_generator"):
        return value
    import asyncio

    async def drain() -> list[Any]:
        return [item async for item in value]

    return asyncio.run(value if kind == "coroutine" else drain())


def _run_function(report: Report, path: str, name: str) -> None:
    stem = os.path.basename(path)[:-3]
    module = type(sys)("_probe" if stem in sys.modules else stem)
    sys.modules[module.__name__] = module
    exec(_compiled(module, path), vars(module))
    function = getattr(module, name)
    if not callable(function):
        raise TypeError(f"{name} is not a function")
    report.start()
    report.returned(_finish(function()))


def main() -> None:
    watching = watch.install()
    assert watching
    report = Report(read_request(), watching)
    probe = report.request["probe"]
    path = os.path.abspath(probe["file"])
    sys.argv = [probe["file"], *report.request["args"]]
    sys.path[0] = os.path.dirname(path)
    # multiprocessing's spawn imports the file of __main__ again: that must be the script, or nothing.
    sys.modules["_repro_main"] = sys.modules["__main__"]
    sys.modules["__main__"] = type(sys)("__main__")
    try:
        if probe["kind"] == "script":
            _run_script(report, path)
        elif probe["kind"] == "shell":
            _run_shell(report, path)
        elif probe["kind"] == "command":
            os.chdir(path)
            _run_command(report, report.request["args"])
        elif probe["kind"] == "function":
            _run_function(report, path, probe["name"])
        else:
            from .pytest_probe import run_test

            run_test(report, probe["file"], probe["name"])
    except SystemExit as stop:
        report.failed([clues.without_our_frames(stop)], "exited")
        raise
    except BaseException as error:
        report.failed([clues.without_our_frames(error)])
        sys.excepthook(type(error), error, error.__traceback__)
        report.send("printed")
        sys.exit(1)
    finally:
        clues.prepare_for_shutdown(watching.channel.clues)
