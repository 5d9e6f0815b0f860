"""A rank's own process: run the script, function, command or test, and report how it ended.

Our frames are on the probe's stack, where a warning's `stacklevel` and the recursion limit count them. So do not add a
call between `_run_probe` and the probe's code.
"""

from __future__ import annotations

import os
import sys

from ..events import LAUNCHER_ARGUMENTS_VARIABLE, RANK_VARIABLE, read_request
from ..forking.preloading import Preloader, parse_program
from ..forking.registry import LAUNCHER_FOLDER
from ..forking.server import Forked
from ..watchers import matching, watch
from .reporter import Reporter
from .script_tests import ScriptTests

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType
    from typing import Any, Iterable

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def _load_into(module: ModuleType, path: str, reporter: Reporter, preloader: Preloader) -> Iterable[CodeType]:
    """Give a module the attributes that running a file would give it, and return the file's code, in pieces."""
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader(module.__name__, path)
    vars(module).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=sys.modules["builtins"])
    with open(path, "rb") as file:
        source = file.read()
    request = reporter.request
    if not request.get("fork"):
        return [compile(source, path, "exec", dont_inherit=True)]
    tree = parse_program(source, path)
    preloader.begin(key=request["fork"]["key"], position=(request["run_number"], reporter.rank))
    return preloader.pieces(tree, path, request["fork"]["imports"])


def _run_script(reporter: Reporter, preloader: Preloader, path: str) -> None:
    import atexit

    tests = ScriptTests(reporter.uncaught_errors)
    tests.install()
    reporter.start()
    try:
        pieces = _load_into(sys.modules["__main__"], path, reporter, preloader)
        reporter.restart_meter()
        if reporter.request["session"]:
            from .session import run_session

            run_session(reporter, path, vars(sys.modules["__main__"]), preloader)
        else:
            for code in pieces:
                exec(code, vars(sys.modules["__main__"]))
    except SystemExit as system_exit:
        if system_exit.code not in (None, 0):
            raise
    has_other_threads = sys.modules["_thread"]._count() > 0
    if not has_other_threads:
        reporter.stop_meter()
    if reporter.request["main_is_unused"]:
        reporter.send("skipped", "the script defines `main`, and nothing calls it")
    elif tests.none_ran(only_defines_tests=reporter.request["only_defines_tests"]):
        reporter.send("skipped", "none of the script's tests ran: each was skipped, deselected or never called")
    reporter.report_devices()
    # This is registered last, so it runs first: after the script's threads have ended, and before any teardown.
    atexit.register(reporter.finish)


def _run_shell(reporter: Reporter, path: str) -> None:
    with open(path, "rb") as file:
        script = file.read()
    # bash would misread a script that an editor on Windows has saved.
    script = script.replace(_BYTE_ORDER_MARK, b"", 1).replace(b"\r\n", b"\n")
    with open(path, "wb") as file:
        file.write(script)
    _run_command(reporter, ["bash", "-e", "-o", "pipefail", *sys.argv])


def _program_exists(program: str) -> bool:
    if "/" in program:
        return os.path.isfile(program)
    return any(os.path.isfile(os.path.join(folder, program)) for folder in os.get_exec_path())


def _run_command(reporter: Reporter, command: list[str]) -> None:
    """Replace this process by the command."""
    # Python ignores SIGPIPE, and the command would inherit that.
    signal = sys.modules["_signal"]
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = command[0]
    if not _program_exists(program):
        raise FileNotFoundError(f"sh: {program}: not found")
    reporter.start()
    os.execvp(program, command)


def _run_to_completion(value: Any) -> Any:
    """Run the coroutine or generator that a probe's function has returned. Return any other value as it is.

    Calling a coroutine or generator function runs none of its body, and that would look like a clean run.
    """
    type_name = type(value).__name__
    if type_name == "generator":
        return list(value)
    if type_name not in ("coroutine", "async_generator"):
        return value
    import asyncio

    if type_name == "coroutine":
        return asyncio.run(value)

    async def collect_items() -> list[Any]:
        return [item async for item in value]

    return asyncio.run(collect_items())


def _run_function(reporter: Reporter, preloader: Preloader, path: str, name: str) -> None:
    module_name = os.path.basename(path)[: -len(".py")]
    if module_name in sys.modules:
        module_name = "_probe"
    module = _new_module(module_name)
    try:
        for code in _load_into(module, path, reporter, preloader):
            exec(code, vars(module))
    except Forked:
        del sys.modules[module_name]
        raise
    function = getattr(module, name)
    if not callable(function):
        raise TypeError(f"{name} is not a function")
    reporter.start()
    reporter.report_return(_run_to_completion(function()))


def _new_module(name: str) -> ModuleType:
    """Put an empty module into `sys.modules`, and return it."""
    module_type = type(sys)
    sys.modules[name] = module_type(name)
    return sys.modules[name]


def _run_probe(request: dict[str, Any], watchers: watch.Watchers, preloader: Preloader) -> None:
    reporter = Reporter(request, watchers)
    probe = request["probe"]
    path = os.path.abspath(probe["file"])
    from_launcher = os.environ.pop(LAUNCHER_ARGUMENTS_VARIABLE, "").split()
    sys.argv = [probe["file"], *from_launcher, *request["args"]]
    sys.path[0] = os.path.dirname(path)
    try:
        if probe["kind"] == "script":
            _run_script(reporter, preloader, path)
        elif probe["kind"] == "shell":
            _run_shell(reporter, path)
        elif probe["kind"] == "command":
            os.chdir(path)
            _run_command(reporter, request["args"])
        elif probe["kind"] == "function":
            _run_function(reporter, preloader, path, probe["name"])
        else:
            from .pytest_probe import run_test

            run_test(reporter, file=probe["file"], test_name=probe["name"])
    except Forked:
        raise
    except SystemExit as system_exit:
        reporter.report_failure([matching.without_our_frames(system_exit)], outcome="exited")
        raise
    except BaseException as error:
        reporter.report_failure([matching.without_our_frames(error)])
        sys.excepthook(type(error), error, error.__traceback__)
        reporter.send("traceback_printed")
        sys.exit(1)
    finally:
        # This also makes the channel read its criteria, which it cannot do during the shutdown.
        matching.prepare_for_shutdown(watchers.channel.criteria)


def main() -> None:
    """Run the probe or, without a rank's folder, the launcher. A process that a fork server makes comes back here."""
    watchers = watch.install(os.environ.get(RANK_VARIABLE, LAUNCHER_FOLDER))
    assert watchers
    request = read_request()
    preloader = Preloader(watchers)
    # multiprocessing's spawn imports the file of __main__ again. That must be the script or nothing, and never ours.
    sys.modules["_repro_main"] = sys.modules["__main__"]
    names = vars(_new_module("__main__"))
    empty_names = dict(names)
    while True:
        try:
            if RANK_VARIABLE in os.environ:
                _run_probe(request, watchers, preloader)
            else:
                from ..forking.launcher import run_launcher

                run_launcher(request, preloader, names)
            break
        except Forked as fork:
            preloader.start_afresh(fork)
        # The module itself stays, since an import may have kept a reference to it.
        names.clear()
        names.update(empty_names)
        request = read_request()
