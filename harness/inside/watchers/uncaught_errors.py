"""Report uncaught errors that do not end the probe: in a thread, a child, an asyncio callback, atexit or __del__."""

from __future__ import annotations

import sys

from .. import hooks
from . import matching
from .channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class UncaughtErrors:
    """Watches each place in which Python only prints an uncaught error, and then continues."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.fatal_error: BaseException | None = None
        """The error that ended the probe. It is reported as the probe's outcome, and not here."""

    def report(self, error: object, where: str) -> None:
        """Report an error and its causes. `where` is stored in the record, and completes the words "in ..."."""
        if not isinstance(error, BaseException) or isinstance(error, SystemExit) or error is self.fatal_error:
            return
        try:
            for description in matching.explain([error], self._channel.criteria)["exceptions"]:
                key = (description["type"], description["found"])
                self._channel.send_once("uncaught_error", {**description, "where": where}, key=key)
        except Exception:
            # The interpreter has shut down too far to describe the error. The run must still not count as clean.
            self._channel.writer.send("undescribed", type(error).__name__)

    def install(self) -> None:
        self._watch_sys_hook("excepthook", "a child process or a callback", lambda arguments: arguments[1])
        self.watch_unraisable()
        hooks.after_import("threading", self._watch_threads)
        hooks.after_import("multiprocessing.process", self._watch_processes)
        hooks.after_import("asyncio.base_events", self._watch_event_loops)
        if sys.version_info < (3, 10):
            hooks.after_import("atexit", self._watch_atexit)

    def watch_unraisable(self) -> None:
        """Watch `sys.unraisablehook`. Call this again after something has replaced that hook."""
        self._watch_sys_hook("unraisablehook", "__del__ or atexit", lambda arguments: arguments[0].exc_value)

    def _watch_sys_hook(self, name: str, where: str, get_error: Any) -> None:
        """Watch a hook of `sys`, if this Python has it. `get_error` picks the error from the hook's arguments."""
        if not hasattr(sys, name):
            return
        hook = getattr(sys, name)
        if hasattr(hook, "__wrapped__"):
            return
        is_default = hook is getattr(sys, f"__{name}__")
        hooks.observe(sys, name, lambda arguments, *_: self.report(get_error(arguments), where))
        if is_default:
            # Libraries compare the two, to find out whether somebody else has installed a hook.
            setattr(sys, f"__{name}__", getattr(sys, name))

    def _watch_threads(self, module: Any) -> None:
        self._watch_workers(module.Thread, bootstrap_method="_bootstrap_inner", where="a thread")

    def _watch_processes(self, module: Any) -> None:
        self._watch_workers(module.BaseProcess, bootstrap_method="_bootstrap", where="a child process")

    def _watch_workers(self, worker_class: Any, *, bootstrap_method: str, where: str) -> None:
        """Watch the `run` method of each thread or process.

        The bootstrap method catches what `run` raises, and passes it to a hook that the probe may have replaced.
        """
        original = getattr(worker_class, bootstrap_method)

        def bootstrap(worker: Any, *arguments: Any, **keywords: Any) -> Any:
            hooks.observe(worker, "run", lambda _, __, error: self.report(error, where))
            try:
                return original(worker, *arguments, **keywords)
            finally:
                # The wrapper refers to the worker, which would otherwise live until a garbage collection.
                vars(worker).pop("run", None)

        setattr(worker_class, bootstrap_method, bootstrap)

    def _watch_event_loops(self, module: Any) -> None:
        def on_handled(arguments: Any, *_: Any) -> None:
            if len(arguments) > 1:
                context = arguments[1]
                self.report(context.get("exception"), "an asyncio callback or task")

        hooks.observe(module.BaseEventLoop, "default_exception_handler", on_handled)

    def _watch_atexit(self, module: Any) -> None:
        """Watch the functions that are registered with atexit. Before Python 3.10, their errors reach no hook."""
        original_register = module.register
        uncaught_errors = self

        class Callback:
            """Wraps a function, and compares equal to it so that `atexit.unregister` still works."""

            def __init__(self, function: Any) -> None:
                self.function = function
                self.call = function
                hooks.observe(self, "call", lambda _, __, error: uncaught_errors.report(error, "atexit"))

            def __call__(self, *arguments: Any, **keywords: Any) -> Any:
                return self.call(*arguments, **keywords)

            def __eq__(self, other: object) -> bool:
                return bool(self.function == other)

        def register(*arguments: Any, **keywords: Any) -> Any:
            function = arguments[0]
            original_register(Callback(function), *arguments[1:], **keywords)
            return function

        module.register = register
