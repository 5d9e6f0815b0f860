"""Change a module of the standard library once the probe has imported it, without importing it ourselves."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_waiting: dict[str, list[Any]] = {}


def install() -> None:
    # Called as each import ends. Unlike a finder in sys.meta_path, it is on no stack while a module's code runs.
    bootstrap: Any = sys.modules["_frozen_importlib"]
    original = bootstrap._verbose_message

    def _verbose_message(message: str, *arguments: Any, **keywords: Any) -> None:
        if message == "import {!r} # {!r}" and arguments[0] in sys.modules:
            for change in _waiting.get(arguments[0], ()):
                change(sys.modules[arguments[0]])
        original(message, *arguments, **keywords)

    bootstrap._verbose_message = _verbose_message


def after_import(name: str, change: Any) -> None:
    _waiting.setdefault(name, []).append(change)
    if name in sys.modules:
        change(sys.modules[name])


def observe(owner: Any, name: str, observer: Any) -> None:
    """Call `observer(arguments, result, error)` after each call of a function or method."""
    original = getattr(owner, name, None)
    if original is None:
        return

    def observed(*arguments: Any, **keywords: Any) -> Any:
        try:
            result = original(*arguments, **keywords)
        except BaseException as error:
            observer(arguments, None, error)
            # Our frame leaves the traceback.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        observer(arguments, result, None)
        return result

    for attribute in ("__name__", "__qualname__", "__module__", "__doc__"):
        setattr(observed, attribute, getattr(original, attribute, None) or "")
    observed.__wrapped__ = original  # type: ignore[attr-defined]
    setattr(owner, name, observed)
