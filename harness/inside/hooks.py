"""Patch modules and functions in the probe's process, without importing anything that the probe has not imported."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# For each module's name, the functions to call with the module once it is imported.
_patches: dict[str, list[Any]] = {}


def _follow_imports() -> None:
    # importlib calls `_verbose_message` at the end of each import. Unlike a finder in sys.meta_path, it is not on the
    # stack while a module's code runs.
    bootstrap: Any = sys.modules["_frozen_importlib"]
    original = bootstrap._verbose_message

    def _verbose_message(message: str, *arguments: Any, **keywords: Any) -> None:
        if message == "import {!r} # {!r}" and arguments[0] in sys.modules:
            module_name = arguments[0]
            for patch in _patches.get(module_name, ()):
                patch(sys.modules[module_name])
        original(message, *arguments, **keywords)

    bootstrap._verbose_message = _verbose_message


def after_import(module_name: str, patch: Any) -> None:
    """Call `patch(module)` after each import of a module, and now if it is imported already."""
    if not _patches:
        _follow_imports()
    _patches.setdefault(module_name, []).append(patch)
    if module_name in sys.modules:
        patch(sys.modules[module_name])


def drop_own_frame(error: BaseException) -> None:
    """Remove the frame that has caught an error from its traceback. A bare `raise` does not add it again."""
    if error.__traceback__:
        error.__traceback__ = error.__traceback__.tb_next


def observed(original: Any, observer: Any = None, *, before: Any = None) -> Any:
    """Wrap a function, so that `before(arguments, keywords)` precedes each call, and `observer` follows it.

    The observer gets `(arguments, result, error)`. `arguments` are the positional ones, with `self` first for a method.
    """

    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if before:
            before(arguments, keywords)
        try:
            result = original(*arguments, **keywords)
        except BaseException as error:
            if observer:
                observer(arguments, None, error)
            drop_own_frame(error)
            raise
        if observer:
            observer(arguments, result, None)
        return result

    # This is `functools.wraps`, without the import.
    for attribute in ("__name__", "__qualname__", "__module__", "__doc__"):
        setattr(wrapper, attribute, getattr(original, attribute, None) or "")
    wrapper.__wrapped__ = original  # type: ignore[attr-defined]
    return wrapper


def observe(owner: Any, name: str, observer: Any = None, *, before: Any = None) -> None:
    """Replace a function or method, if it exists, by the wrapper that `observed` makes."""
    original = getattr(owner, name, None)
    if original is not None:
        setattr(owner, name, observed(original, observer, before=before))


def get_import_function() -> Any:
    """Return the function that importlib calls for each module that is not imported yet."""
    return sys.modules["_frozen_importlib"]._find_and_load


def replace_import_function(wrapper: Any) -> None:
    """Make importlib call a wrapper of the function that `get_import_function` returned."""
    bootstrap: Any = sys.modules["_frozen_importlib"]
    original_code = bootstrap._find_and_load.__code__
    # With importlib's own file name, tracebacks and a warning's stacklevel skip the wrapper's frame.
    # Python 3.7 has no `replace`.
    if hasattr(original_code, "replace"):
        wrapper.__code__ = wrapper.__code__.replace(co_filename=original_code.co_filename)
    bootstrap._find_and_load = wrapper
