"""A rank's own process: run the script, function or test, and report how it ended."""

from __future__ import annotations

import os
import sys
import time

from . import clues, watch
from .events import RANK_VARIABLE, RELEASE, START_MARK, Writer, read_request, shorten

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


class Report:
    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self._folder = os.environ[RANK_VARIABLE]
        self._writer = Writer(self._folder)
        self._pid = os.getpid()
        self._started = False

    def send(self, kind: str, value: Any = None) -> None:
        # A child of a bare os.fork() falls through the same code, and does not speak for the rank.
        if os.getpid() == self._pid:
            self._writer.send(kind, value)

    def start(self) -> None:
        if self._started:
            return
        self._started = True
        for name in ("stdout", "stderr"):
            try:  # noqa: SIM105
                getattr(sys, name).flush()
            except (AttributeError, OSError, ValueError):
                pass
            pipe = os.open(f"{self._folder}/{name}", os.O_WRONLY)
            os.write(pipe, START_MARK)
            os.close(pipe)
        watch.reported_warnings.clear()
        if self.request["hangs"]:
            _time_imports(self)
        self.send("started")

    def failed(self, errors: list[BaseException], kind: str = "raised") -> None:
        # Two events: if describing the error never ends, the rank has still failed and is not taken for hung.
        self.send(kind)
        self.send("explained", clues.explain(errors, self.request["clues"]))
        self.note_devices()

    def returned(self, value: object) -> None:
        self.send("returned")
        self.note_devices()
        if value is not None:
            try:
                text = repr(value)
            except Exception:
                text = "<the value's repr() failed>"
            self.send("value", shorten(text, 2000))
        # If this rank left now, gloo would turn its peers' hang into "Connection closed by peer".
        while self.request["hangs"] and os.getpid() == self._pid and not os.path.exists(RELEASE):
            time.sleep(0.01)

    def note_devices(self) -> None:
        distributed = sys.modules.get("torch.distributed")
        try:
            if distributed and distributed.is_initialized():
                self.send("backend", str(distributed.get_backend()))
            if self.request["variant"] == "cuda":
                with open("/proc/self/maps") as maps:
                    self.send("used_gpu", "/dev/nvidia" in maps.read())
        except Exception:
            pass


def _time_imports(report: Report) -> None:
    """Report each finished import, so that the supervisor can give its seconds back to the probe."""
    bootstrap: Any = sys.modules["_frozen_importlib"]
    load, now, depth = bootstrap._find_and_load, time.monotonic, [0]

    def _find_and_load(*arguments: Any, **keywords: Any) -> Any:
        began = now()
        depth[0] += 1
        try:
            return load(*arguments, **keywords)
        finally:
            depth[0] -= 1
            if not depth[0] and now() - began > 0.01:
                report.send("imported", now() - began)

    # Under importlib's own file name, tracebacks and a warning's stacklevel pass over this frame.
    _find_and_load.__code__ = _find_and_load.__code__.replace(co_filename=load.__code__.co_filename)
    bootstrap._find_and_load = _find_and_load


def _execute(module: ModuleType, path: str) -> None:
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader(module.__name__, path)
    vars(module).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=sys.modules["builtins"])
    with open(path, "rb") as file:
        source = file.read()
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))


def _run_script(report: Report, path: str) -> None:
    import atexit

    report.start()
    try:
        _execute(sys.modules["__main__"], path)
    except SystemExit as stop:
        if stop.code not in (None, 0):
            raise
    report.note_devices()
    # Registered last, so it runs first: after the script's threads have ended, before anything is torn down.
    atexit.register(report.send, "returned")


def _finish(value: Any) -> Any:
    """Calling a coroutine or generator function runs none of its body, which would pass for a clean run."""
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
    _execute(module, path)
    function = getattr(module, name)
    if not callable(function):
        raise TypeError(f"{name} is not a function")
    report.start()
    report.returned(_finish(function()))


def _print_traceback(error: BaseException, needles: list[str]) -> None:
    """A traceback quotes source, and a line that would have printed the symptom's text must not pass for it."""
    import traceback

    parts = traceback.format_exception(type(error), error, error.__traceback__)
    frames = {part: part.partition("\n") for part in parts if part.lstrip(" |").startswith('File "')}
    if not any(needle in source for _, _, source in frames.values() for needle in needles):
        sys.excepthook(type(error), error, error.__traceback__)
        return
    text = "".join(frames[part][0] + "\n" if part in frames else part for part in parts)
    os.write(2, text.encode(errors="backslashreplace"))


def main() -> None:
    watch.install()
    report = Report(read_request())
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
        _print_traceback(error, clues.texts(report.request["clues"], "output"))
        report.send("printed")
        sys.exit(1)
