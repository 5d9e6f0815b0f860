"""Describe an exception or a warning, and say which of the recipe's clues hold for it.

A clue is "class:NAME", "message:TEXT", "pattern:REGEX", "at:TEXT" or "output:TEXT". They are tested here because only
here are the classes alive and the texts whole, and so that a stranger's regular expression never runs on the host.
"""

from __future__ import annotations

import sys

from ..events import PROGRAMS, shorten
from ..plain_text import contains, uncoloured

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MOST_EXCEPTIONS = 20


_modules: dict[str, Any] = {}


def _module(name: str) -> Any:
    """Import a module late, and keep it: an error in __del__ may come when nothing can be imported any more."""
    if name not in _modules:
        _modules[name] = __import__(name)
    return _modules[name]


def prepare_for_shutdown(clues: list[str]) -> None:
    if texts(clues, "pattern") or texts(clues, "message") or texts(clues, "at"):
        _module("re")
    if texts(clues, "at"):
        _module("traceback")


def _traceback(error: BaseException, clues: list[str]) -> str:
    try:
        return "".join(_module("traceback").format_exception(type(error), error, error.__traceback__))
    except Exception:
        if texts(clues, "at"):
            raise
        return ""


def _contexts(error: BaseException | None) -> list[BaseException]:
    """Return what was being handled when it was raised, whether or not its traceback shows that."""
    chain: list[BaseException] = []
    while error is not None and len(chain) < MOST_EXCEPTIONS:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def texts(clues: list[str], kind: str) -> list[str]:
    return [clue[len(kind) + 1 :] for clue in clues if clue.startswith(kind + ":")]


def _is_a(error: BaseException, name: str) -> bool:
    for parent in type(error).__mro__:
        if f".{parent.__module__}.{parent.__qualname__}".endswith("." + name):
            return True
    # A public alias, such as json.JSONDecodeError or IOError.
    module, _, attribute = name.rpartition(".")
    alias = getattr(sys.modules.get(module or "builtins"), "__dict__", {}).get(attribute)
    return isinstance(alias, type) and isinstance(error, alias)


def describe(error: BaseException, clues: list[str], traceback: str = "") -> dict[str, Any]:
    try:
        message = str(error)
    except Exception:
        message = "<the exception's str() failed>"
    whole = uncoloured("\n".join([message, *map(str, getattr(error, "__notes__", None) or ())]))
    found = ["class:" + name for name in texts(clues, "class") if _is_a(error, name)]
    found += ["message:" + text for text in texts(clues, "message") if contains(whole, text)]
    found += ["at:" + text for text in texts(clues, "at") if contains(traceback, text)]
    found += ["pattern:" + pattern for pattern in texts(clues, "pattern") if _module("re").search(pattern, whole)]
    kind = type(error)
    local = kind.__module__ in ("builtins", "__main__")
    name = kind.__qualname__ if local else f"{kind.__module__}.{kind.__qualname__}"
    lacking = error.name if isinstance(error, ModuleNotFoundError) else None
    return {
        "type": shorten(name, 300),
        "message": shorten(uncoloured(message), 2000),
        "found": found,
        "missing_module": shorten(lacking, 200) if isinstance(lacking, str) else None,
    }


def without_our_frames(error: BaseException) -> BaseException:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(PROGRAMS):
        frames = frames.tb_next
    return error.with_traceback(frames)


def _shown(error: BaseException) -> list[BaseException]:
    """Return the exception and every other that its traceback shows."""
    shown, seen = [error], {id(error)}
    if isinstance(error, SystemExit):
        # It has none: whatever led to it was handled.
        return shown
    for current in shown:
        linked = [current.__cause__ or (None if current.__suppress_context__ else current.__context__)]
        if any(parent.__name__ == "BaseExceptionGroup" for parent in type(current).__mro__):
            linked += getattr(current, "exceptions", ())
        for other in linked:
            if other is not None and id(other) not in seen:
                seen.add(id(other))
                shown.append(other)
    return shown


def explain(errors: list[BaseException], clues: list[str]) -> dict[str, Any]:
    """Return the first error's traceback, and a description of each error and of its causes."""
    tracebacks, exceptions = [], []
    for error in errors:
        text = _traceback(error, clues)
        tracebacks.append(text)
        exceptions += [describe(other, clues, text) for other in _shown(error)]
    # However large a group is, one exception is kept for each distinct set of clues.
    kept = exceptions[:MOST_EXCEPTIONS]
    kept += {tuple(other["found"]): other for other in exceptions[MOST_EXCEPTIONS:]}.values()
    shown = set(map(id, _shown(errors[0])))
    hidden = [describe(other, []) for other in _contexts(errors[0]) if id(other) not in shown]
    return {"traceback": shorten(tracebacks[0], 16000), "exceptions": kept, "hidden_causes": hidden}
