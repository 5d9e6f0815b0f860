"""Report uncaught errors that do not end the probe: in a thread, a child, an asyncio callback, atexit or __del__."""

from __future__ import annotations

import sys

from . import clues, hooks
from .channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class UncaughtErrors:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.fatal: BaseException | None = None
        """The error that ended the probe, and so is no stray."""

    def report(self, error: object, where: str) -> None:
        if not isinstance(error, BaseException) or isinstance(error, SystemExit) or error is self.fatal:
            return
        try:
            for seen in clues.explain([error], self._channel.clues)["exceptions"]:
                self._channel.send_once("stray", {**seen, "where": where}, seen["type"], seen["found"])
        except Exception:
            # The interpreter is too far gone to say more. The run must still not pass for clean.
            self._channel.writer.send("undescribed", type(error).__name__)

    def install(self) -> None:
        self._watch_hook("excepthook", lambda arguments: (arguments[1], "a child process or a callback"))
        self.watch_unraisable()
        hooks.after_import("threading", lambda module: self._watch_run(module.Thread, "_bootstrap_inner", "a thread"))
        hooks.after_import(
            "multiprocessing.process",
            lambda module: self._watch_run(module.BaseProcess, "_bootstrap", "a child process"),
        )
        hooks.after_import("asyncio.base_events", self._watch_loop)
        if sys.version_info < (3, 10):
            hooks.after_import("atexit", self._watch_atexit)

    def watch_unraisable(self) -> None:
        self._watch_hook("unraisablehook", lambda arguments: (arguments[0].exc_value, "__del__ or atexit"))

    def _watch_hook(self, name: str, read: Any) -> None:
        if hasattr(sys, name) and not hasattr(getattr(sys, name), "__wrapped__"):
            usual = getattr(sys, name) is getattr(sys, f"__{name}__")
            hooks.observe(sys, name, lambda arguments, *_: self.report(*read(arguments)))
            if usual:
                # Libraries compare the two, to tell whether somebody else has a hook.
                setattr(sys, f"__{name}__", getattr(sys, name))

    def _watch_run(self, kind: Any, starter: str, where: str) -> None:
        """Notice an error in a thread or child.

        The starter catches what `run` raises, and hands it to a hook that the probe may have replaced.
        """
        start = getattr(kind, starter)

        def starting(worker: Any, *arguments: Any, **keywords: Any) -> Any:
            hooks.observe(worker, "run", lambda _, __, error: self.report(error, where))
            try:
                return start(worker, *arguments, **keywords)
            finally:
                # It refers to the worker, which would otherwise live until a collection.
                vars(worker).pop("run", None)

        setattr(kind, starter, starting)

    def _watch_loop(self, module: Any) -> None:
        def handled(arguments: Any, *_: Any) -> None:
            if len(arguments) > 1:
                self.report(arguments[1].get("exception"), "an asyncio callback or task")

        hooks.observe(module.BaseEventLoop, "default_exception_handler", handled)

    def _watch_atexit(self, module: Any) -> None:
        """Notice an error in an atexit function. Before Python 3.10, an error there reaches no hook."""
        register, strays = module.register, self

        class Callback:
            def __init__(self, function: Any) -> None:
                self.function = self.call = function
                hooks.observe(self, "call", lambda _, __, error: strays.report(error, "atexit"))

            def __call__(self, *arguments: Any, **keywords: Any) -> Any:
                return self.call(*arguments, **keywords)

            def __eq__(self, other: object) -> bool:
                return bool(self.function == other)

        def registering(*arguments: Any, **keywords: Any) -> Any:
            register(Callback(arguments[0]), *arguments[1:], **keywords)
            return arguments[0]

        module.register = registering
